"""What earlier releases wrote still opens. `store.py` made the archives: add to them, and change none."""

import csv
import html
import json
import operator
import re
import shlex
import shutil
from functools import reduce
from pathlib import Path

import nibabel
import numpy as np
import pytest

from brainrl import jobs
from brainrl.reviews import read_review
from brainrl.storage.kinds import kind_of

VERSIONS = ("0.1.0", "0.2.0")
FIGURES = {
    "tumor": "autonomous/agent/largest_lesion_iou/value",
    "segment": "stages/default: final/dice_core/value",
    "grade": "cross_validation/auc",
    "hippocampus": "methods/agent/dice/value",
    "dementia": "held_out/brier",
}

pytestmark = pytest.mark.usefixtures("release")


def stored(in_both, since_second=""):
    """Parametrizes a test by `version` and `name`."""
    pairs = [(version, name) for version in VERSIONS for name in in_both.split()]
    return pytest.mark.parametrize(
        ("version", "name"), pairs + [(VERSIONS[1], name) for name in since_second.split()]
    )


def read_json(*parts):
    return json.loads(Path(*parts).read_bytes())


def read_rows(*parts):
    return list(csv.DictReader(Path(*parts).read_text(encoding="utf-8").splitlines()))


def text_of(page):
    markup = Path(page).read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", " ", markup)).split())


def rebuilt_page(folder):
    for page in Path(folder).rglob("report.html"):
        page.unlink()
    return text_of(jobs.report(folder))


@pytest.fixture
def answers(name, brainrl_command, tmp_path):
    """The folders of what the model gave in its release, and of what the same command gives now."""
    then = Path("answers", name)
    status, _, errors = brainrl_command(*shlex.split((then / "command.txt").read_text()), "--out", tmp_path)
    assert status == 0, errors
    return then, tmp_path


@stored("tumor sbl-dqn", "hippocampus-slice hippocampus-volume hippocampus-2d hippocampus-3d")
def test_a_box_agent_gives_its_q_values_and_its_findings(answers):
    then, now = (read_json(folder, "result.json")["findings"] for folder in answers)
    assert len(now) == len(then) > 0
    # On another CPU, a near tie may send a search another way. Its first step has no such choice behind it.
    by_start = [sorted(one, key=lambda found: found["trajectory"][0]["center_ras_mm"]) for one in (then, now)]
    for old, new in zip(*by_start, strict=True):
        q_values = old["trajectory"][0]["q_values"]
        tolerance = 3e-4 + 0.01 * np.abs(q_values).max()
        assert new["actions"] == old["actions"]
        assert new["trajectory"][0]["q_values"] == pytest.approx(q_values, abs=tolerance)
        assert new["center_ras_mm"] == pytest.approx(old["center_ras_mm"], abs=6)
        assert new["confidence"] == pytest.approx(old["confidence"], rel=0.2)


@stored("segment", "hippocampus-slice")
def test_a_refinement_agent_gives_its_mask(answers):
    then, now = (np.asarray(nibabel.load(folder / "segmentation.nii.gz").dataobj) for folder in answers)
    assert np.count_nonzero(then != now) < 0.05 * np.count_nonzero(then)
    old, new = (read_json(folder, "result.json")["refinement"][1]["changed_voxels"] for folder in answers)
    assert new == pytest.approx(old, rel=0.3) and old > 0


@stored("grade survival")
def test_a_classifier_gives_its_probabilities(answers):
    then, now = (read_rows(folder, "predictions.csv") for folder in answers)
    columns = [column for column in then[0] if column.startswith(("p_", "age_only_p_"))]
    old, new = ([float(row[column]) for row in rows for column in columns] for rows in (then, now))
    assert new == pytest.approx(old, abs=1e-3) and np.ptp(old) > 0.3


@stored("", "dementia")
def test_a_dementia_model_gives_its_probabilities(answers):
    then, now = (read_json(folder, "result.json")["probabilities"] for folder in answers)
    assert now == pytest.approx(then, abs=0.003)


@stored("localize segment", "localize-hippocampus segment-hippocampus")
def test_findings_are_reported_with_their_volumes(name):
    result, page = read_json("results", name, "result.json"), rebuilt_page(f"results/{name}")
    assert kind_of(result) == name.replace("-", "_") and result["findings"]
    for finding in result["findings"]:
        center, size = ([f"{mm:.0f}" for mm in finding[key]] for key in ("center_ras_mm", "size_mm"))
        assert f"{finding['confidence']:.2f} {', '.join(center)} {' x '.join(size)}" in page
        assert finding["trajectory"][0]["action"] in page
    sizes = [f"{ml:.2f}" for ml in result.get("volumes_ml", {}).values()]
    sizes += [f"{mm2:.0f}" for mm2 in result.get("areas_mm2", {}).values()]
    assert " ".join(sizes) in page and bool(sizes) == name.startswith("segment")


@stored("grade survival", "dementia")
def test_an_estimate_is_reported(name):
    result, page = read_json("results", name, "result.json"), rebuilt_page(f"results/{name}")
    assert kind_of(result) == name
    names = result.get("class_names", {})
    assert f"estimate {names.get(result['prediction'], result['prediction'])}" in page.lower()
    for label, probability in result["probabilities"].items():
        assert f"{names.get(label, label)} {probability:.2f}" in page


@stored("tumor segment grade", "hippocampus dementia")
def test_an_evaluation_is_reported(name):
    folder = f"results/evaluate-{name}"
    figure = reduce(operator.getitem, FIGURES[name].split("/"), read_json(folder, "metrics.json"))
    assert f"{figure:.3f} (" in rebuilt_page(folder)


@stored("predictions")
def test_the_estimates_of_many_cases_are_reported(name):
    page, rows = rebuilt_page("results/predictions"), read_rows("results/predictions/predictions.csv")
    assert len(rows) == 2
    for row in rows:
        assert re.search(rf"{row['case']} (done )?{row['prediction']} {float(row['p_short']):.4f}", page)


@stored("", "cohort")
def test_a_cohort_is_reported_with_its_review(name):
    review = read_review("results/cohort/case0")
    assert (review.note, review.findings[0].decision) == ("Seen twice.", "accepted")
    page = rebuilt_page("results/cohort")
    assert "case0 done 1 0.99 left 39.1 10.12 7.64 2.48 28.97 1 accepted, 1 added" in page
    page = text_of("results/cohort/case0/report.html")
    assert "accepted -26, 9, 30 44 x 52 x 36 Checked on FLAIR." in page
    assert "rejected 30, 4, 31 9 x 8 x 7 A vessel." in page


@pytest.mark.parametrize(("version", "kept_in"), [("0.1.0", "earlier-1"), ("0.2.0", "result-segment")])
def test_a_later_job_keeps_a_result(kept_in, tmp_path):
    """A result of 0.1.0 has no checksums of its images, so it counts as another study's."""
    folder = shutil.copytree("results/segment", tmp_path / "out")
    jobs.classify_study("grade", "tumors/case0", folder, mask=folder / "segmentation.nii.gz")
    assert read_json(folder, kept_in, "result.json") == read_json("results/segment/result.json")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_scene_shows_its_review_outline_and_estimate(version, shown_in_slicer):
    saved, shown = read_json("scene.json"), shown_in_slicer(version)
    assert shown["findings"] == [pytest.approx(finding) for finding in saved["findings"]]
    assert shown["probabilities"] == saved["probabilities"]
    page = text_of(shown["run page"])
    assert "44 x 52 x 36" in page and " ".join(f"{ml:.2f}" for ml in saved["volumes_ml"].values()) in page
    assert f"long (over 500 days) {saved['probabilities']['long']:.2f}" in text_of(shown["estimate page"])


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_reviewed_case_opens_in_the_worklist(version, shown_in_slicer):
    resized, drawn = (finding[1:] for finding in shown_in_slicer(version)["case"])
    assert resized == pytest.approx(["accepted", 0.9872, -26, 9, 30, 44, 52, 36])
    assert drawn == pytest.approx(["rejected", None, 30, 4, 31, 9, 8, 7])
