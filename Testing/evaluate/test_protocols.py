import numpy as np
import pytest

from brainrl.evaluate import autonomous, oracle
from brainrl.evaluate.intervals import mean, proportion
from brainrl.evaluate.localization import ScanReference
from brainrl.evaluate.oracle import SliceSearch
from brainrl.imaging.geometry import as_slices

LARGE, SMALL, SPECK = (
    np.array(bounds)
    for bounds in ([[0, 0, 0], [32, 20, 2]], [[40, 40, 1], [46, 46, 3]], [[50, 5, 3], [53, 8, 4]])
)


@pytest.fixture
def reference():
    mask = np.zeros((60, 60, 6), bool)
    for bounds in (LARGE, SMALL, SPECK):
        mask[as_slices(bounds)] = True
    return ScanReference("patient", mask)


def test_duplicates_are_false_and_specks_are_ignored(reference):
    rough = LARGE * [1, 2, 1]
    scan = reference.score([rough, LARGE, SPECK, SMALL + [10, 10, 0]])  # noqa: RUF005
    assert scan.verdicts == ["true", "false", "ignored", "false"]
    figures = autonomous.summarize([scan])
    assert figures["counts"] == {"scans": 1, "lesions": 2, "true": 1, "false": 2, "missed": 1}
    assert figures["largest_lesion_iou"]["value"] == 0.5
    assert [size["recall"]["value"] for size in figures["by_size"].values()] == [0, None, 1]


def test_a_missed_lesion_counts_as_zero_overlap(reference):
    figures = autonomous.summarize([reference.score([]), reference.score([LARGE])])
    assert figures["largest_lesion_iou"]["value"] == figures["top_finding_on_tumor"]["value"] == 0.5


def test_the_papers_metrics_on_a_worked_example(reference):
    def search(index, box, confidence):
        return SliceSearch(index, np.array([[[0, 0], [60, 60]], box]), confidence)

    large = LARGE[:, :2]
    searches = [
        search(0, large, 0.9),
        search(1, large + [6, 0], 0.8),  # noqa: RUF005  IoU is over 0.5, but the center is 6 mm off.
        search(2, SMALL[:, :2], 0.6),
        search(3, large, 0.99),  # A speck's slice is neither lesion nor background.
        search(4, large, 0.7),
        search(5, large, 0.1),
    ]
    figures = oracle.summarize(reference.score_slices(searches))
    every, dominant = figures["all_regions"], figures["dominant_regions"]
    assert every["counts"] == {"tp": 2, "fn": 2, "fp": 1, "tn": 1}
    assert dominant["counts"] == {"tp": 2, "fn": 1, "fp": 1, "tn": 1}
    assert [dominant[name]["value"] for name in ("accuracy", "precision", "recall")] == [0.6, 0.6667, 0.6667]
    assert (dominant["f1"], dominant["ap50"]) == (0.6667, pytest.approx((1 + 1 + 3 / 4) / 3, abs=1e-4))
    assert (dominant["center_error_mm"]["value"], dominant["steps"]["value"]) == (2, 2)


def test_wilsons_interval():
    assert proportion([True] * 8 + [False] * 2) == {"value": 0.8, "ci95": [0.4902, 0.9433], "n": 10}


def test_repeating_a_patients_rows_does_not_narrow_the_interval():
    values = np.arange(10.0)
    assert mean(np.repeat(values, 50), np.repeat(values, 50))["ci95"] == mean(values)["ci95"]
    assert np.ptp(mean(np.repeat(values, 50))["ci95"]) < np.ptp(mean(values)["ci95"]) / 4
