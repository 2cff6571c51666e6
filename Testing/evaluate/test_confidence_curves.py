import numpy as np
import pytest

from brainrl.evaluate.confidence_curves import Claim, ConfidenceCurves, calibration, froc
from brainrl.evaluate.localization import ScanReference, Scored
from brainrl.evaluate.oracle import SliceSearch


def test_froc_on_a_worked_example():
    claims = [("a", 0.9, True), ("b", 0.7, False), ("a", 0.7, True), ("b", 0.4, False), ("a", 0.2, True)]
    curve = froc([Claim(*one) for one in claims], [("a", 4), ("b", 0)])
    points = [(one["threshold"], one["false_per_scan"], one["recall"]) for one in curve["points"]]
    assert points == [(0.9, 0, 0.25), (0.7, 0.5, 0.5), (0.4, 1, 0.5), (0.2, 1, 0.75)]
    assert curve["mean_recall"]["value"] == pytest.approx((2 * 0.25 + 0.5 + 4 * 0.75) / 7, abs=1e-4)


def test_no_finding_and_no_lesion_are_no_error():
    assert froc([], [("a", 2), ("b", 1)])["mean_recall"] == {"value": 0, "ci95": [0, 0], "n": 3}
    assert froc([Claim("a", 0.6, False)], [("a", 0)])["mean_recall"]["value"] is None
    assert calibration([])["error"] is None


def test_calibration_tells_honest_confidence_from_overconfidence():
    rng = np.random.default_rng(0)
    chances = rng.random(12000)
    is_right = rng.random(12000) < chances

    def scored(confidences):
        return calibration(
            [Claim(str(n % 30), *pair) for n, pair in enumerate(zip(confidences, is_right, strict=True))]
        )

    honest, bold = scored(chances), scored(chances**0.25)
    assert honest["error"] < 0.03 < 0.25 < bold["error"]
    assert honest["brier"]["value"] == pytest.approx(1 / 6, abs=0.01)
    assert [one["right"]["value"] for one in honest["bins"]] == pytest.approx(
        [0.1, 0.3, 0.5, 0.7, 0.9], abs=0.05
    )


def test_each_ranking_has_its_own_curve_and_a_slices_box_counts_once():
    mask = np.zeros((40, 40, 4), bool)
    mask[:10, :10] = mask[30:, 30:] = True
    lesion, false = np.array([[0, 0, 0], [10, 10, 4]]), np.array([[15, 15, 0], [20, 20, 4]])
    reference, curves = ScanReference("a", mask), ConfidenceCurves()
    curves.add_scan(reference, {"no_agent": [Scored(lesion, 0.6, 400), Scored(false, 0.9, 100)]})
    episodes = reference.score_slices([SliceSearch(1, lesion[None, :, :2], 0.9)])
    figures = curves.figures({"agent": episodes})
    assert [figures["froc"][name]["points"][0]["recall"] for name in ("no_agent", "no_agent_by_size")] == [
        0,
        0.5,
    ]
    (only,) = figures["calibration"]["slices"]["agent"]["bins"]
    assert (len(episodes), only["right"]["n"], only["right"]["value"]) == (2, 1, 1)
