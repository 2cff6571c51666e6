"""The real jobs, into folders that hold something already."""

import json
import shutil

import numpy as np
import pytest
from classify.cohorts import graded_table, tumor_study
from storage.folders import snapshot

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.formats.io import read_volume
from brainrl.imaging.geometry import Volume, translation
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.reviews import Review, Verdict, findings_folder, read_result, read_review, run_id, write_review
from brainrl.storage.making_room import check_room
from brainrl.storage.models import SHIPPED, read_card
from brainrl.storage.outputs import outputs_in, results_in
from brainrl.storage.tables.files import write_table


@pytest.fixture(scope="module")
def study():
    return phantom_study(0, spacing_mm=2)[0]


@pytest.fixture(scope="module")
def outlined(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("outlined") / "P7"
    return out, jobs.segment(study, out)


@pytest.fixture
def out(outlined, tmp_path):
    return shutil.copytree(outlined[0], tmp_path / "P7")


def test_volumes_grade_survival_and_a_review_stay_readable_in_one_folder(study, outlined, out):
    mask, volumes_ml = out / "segmentation.nii.gz", outlined[1].volumes_ml
    opened = run_id(read_result(out))
    write_review(out, Review(opened, [Verdict(1, "accepted", "Before the grade.")]))
    grade = jobs.classify_study("grade", study, out, mask=mask)
    jobs.classify_study("survival", study, out, mask=mask, age=60)
    assert [(one.folder.name, one.kind, one.is_intact) for one in results_in(out)] == [
        ("P7", "survival", True), ("result-grade", "grade", True), ("result-segment", "segment", True),
    ]  # fmt: skip
    assert read_result(out / "result-grade")["probabilities"] == grade.probabilities
    assert read_result(findings_folder(out))["volumes_ml"] == volumes_ml
    assert np.array_equal(read_volume(mask).array, outlined[1].labels.array)
    page = (out / "report.html").read_text()
    assert f"{volumes_ml['whole']:.2f}" in page and "Grade estimate" in page and "Before the grade." in page
    assert jobs.report(out).read_text() == page
    write_review(out, Review(opened, [Verdict(1, "rejected", "After the grade.")]))
    assert read_review(out).findings[0].decision == "rejected"
    assert "After the grade." in jobs.report(out).read_text()
    assert "After the grade." in (out / "result-segment/report.html").read_text()
    assert not list(out.rglob("earlier-*"))


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        pytest.param(np.diag([-1.0, 1, 1, 1]), ["localize"], id="mirrored"),
        pytest.param(translation([0, 0, 1]), ["localize"], id="shifted"),
        pytest.param(translation([0, 0, 0.02]), ["localize", "segment"], id="rounded"),
    ],
)
def test_the_same_voxels_in_another_place_are_another_study(study, out, change, kinds):
    jobs.localize({"flair": Volume(study["flair"].array, change @ study["flair"].affine)}, out)
    assert [one.kind for one in results_in(out)] == kinds
    assert (out / "report.html").read_text().count("Also for this study") == len(kinds) - 1


def test_a_result_with_no_corners_is_judged_by_its_voxels(study, out):
    stored = read_result(out)
    del stored["image_corners_ras_mm"]
    (out / "result.json").write_text(json.dumps(stored))
    jobs.localize({"flair": study["flair"]}, out)
    assert [one.kind for one in results_in(out)] == ["localize", "segment"]


@pytest.mark.parametrize("text", ['{"patients": ["a"]}', '{"format": "csv", "task": 1, "job": 1}', "{}\n{}"])
def test_a_users_own_json_files_are_no_records(study, outlined, out, text):
    mine = [out / name for name in ("cohort.json", "metrics.json", "model.json")]
    for path in mine:
        path.write_text(text)
    jobs.classify_study("grade", study, out, mask=out / "segmentation.nii.gz")
    assert [one.record for one in outputs_in(out)] == ["result.json"] * 2
    assert read_result(out / "result-segment")["volumes_ml"] == outlined[1].volumes_ml
    assert "Also for this study: Tumor outlines" in jobs.report(out).read_text()
    check_room(out, ["metrics.json"])
    assert [path.read_text() for path in mine] == [text] * 3 and not list(out.glob("earlier-*"))


def test_the_hippocampus_leaves_the_tumors_mask(study, outlined, out):
    jobs.segment_hippocampus(study, out)
    assert read_result(out)["kind"] == "segment_hippocampus"
    kept = read_volume(out / "result-segment/segmentation.nii.gz")
    assert np.array_equal(kept.array, outlined[1].labels.array)


def test_other_options_keep_the_earlier_outline_and_a_repeat_does_not(study, outlined, out):
    jobs.segment(study, out)
    assert not (out / "earlier-1").exists()
    assert not jobs.segment(study, out, min_confidence=1).findings
    assert read_result(out / "earlier-1")["volumes_ml"] == outlined[1].volumes_ml


def test_a_report_keeps_a_page_that_was_edited_and_no_other(out, brainrl_command):
    edited = (out / "report.html").read_text().replace("</body>", "<p>My remark</p></body>")
    (out / "report.html").write_text(edited)
    assert "kept in earlier-1/" in brainrl_command("report", out)[1]
    assert "kept" not in brainrl_command("report", out, "--case-id", "P8")[1]
    assert [path.read_text() for path in out.glob("earlier-*/*")] == [edited]


def test_a_report_recovers_the_result_of_a_killed_job(out):
    (work := out / ".brainrl-partial-0").mkdir()
    (out / "result.json").rename(work / "result.json")
    (work / "renames.json").write_text(json.dumps([["result.json", f"{work.name}/result.json"]]))
    assert "Volumes" in jobs.report(out).read_text() and not work.exists()


def _radiomics(out):
    volumes, labels = tumor_study(True, np.random.default_rng(0))
    jobs.radiomics(volumes["t1ce"], labels, out / "features.csv")


def _denoise(out):
    jobs.denoise(tumor_study(True, np.random.default_rng(0))[0]["t1ce"], out / "clean.nii.gz")


def _table(out):
    volumes, labels = tumor_study(True, np.random.default_rng(0))
    row = jobs.radiomics(
        volumes["t1ce"], labels, params=read_card(SHIPPED / "grade").settings["recipe"]["parameters"]
    )
    jobs.classify_table("grade", {"case": ["A"], **{name: [value] for name, value in row.items()}}, out)


@pytest.mark.parametrize(
    ("job", "names"),
    [
        (_radiomics, ["features.csv"]),
        (_denoise, ["clean.nii.gz"]),
        (_table, ["predictions.csv", "result.json"]),
        (jobs.demo, ["synthetic_t1.nii.gz", "preview.png", "report.html"]),
    ],
)
def test_a_users_file_of_an_outputs_name_is_kept_once(job, names, tmp_path):
    for name in names:
        (tmp_path / name).write_text(f"my {name}")
    for _ in range(2):
        job(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.glob("earlier-*/*")} == {
        name: f"my {name}" for name in names
    }
    assert all((tmp_path / name).stat().st_size > 50 for name in names)


def test_a_scan_of_another_archive_keeps_the_first_table(study, tmp_path, save_case):
    for name in ("first", "second"):
        jobs.scan(save_case(tmp_path / name / name, {"t1": study["t1"]}).parent, tmp_path / "cases.csv")
    assert "first" in (tmp_path / "earlier-1/cases.csv").read_text()


def test_no_job_writes_over_a_part_of_a_model(tmp_path, brainrl_command):
    model = shutil.copytree(SHIPPED / "grade", tmp_path / "model")
    (model / "metrics.json").write_text("{}")
    before = snapshot(model)
    write_table(tmp_path / "table.csv", graded_table())
    status, _, errors = brainrl_command("evaluate", "grade", tmp_path / "table.csv", "--out", model)
    assert status == 2 and "a model folder" in errors
    volumes, labels = tumor_study(True, np.random.default_rng(0))
    with pytest.raises(InputError, match="a model folder"):
        jobs.radiomics(volumes["t1ce"], labels, model / "weights.safetensors")
    assert snapshot(model) == before
