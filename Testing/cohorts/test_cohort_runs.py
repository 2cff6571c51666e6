"""The cohort mechanism, mostly on radiomics, which is the quickest job."""

import csv
import errno
import json
import os
import re
import shutil
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from bilateral.heads import coronal
from classify.cohorts import tumor_study
from dicom_files import write_study
from storage.folders import snapshot

from brainrl import jobs
from brainrl.cohorts import folders, running
from brainrl.cohorts.results import CaseEvent
from brainrl.errors import Cancelled, InputError
from brainrl.jobs import cohorts
from brainrl.reviews import Review, read_result, read_review, run_id, write_review
from brainrl.storage.models import SHIPPED


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def ran(job, data, out, **options):
    """The cases that were not skipped."""
    events = []
    jobs.run_cohort(job, data, out, workers=1, on_case=events.append, **options)
    return [event.case for event in events if event.status != "skipped"]


def keep(data, *names):
    for folder in data.glob("P*"):
        if folder.name not in names:
            shutil.rmtree(folder)


def test_an_interrupted_and_resumed_run_gives_the_same_tables(data, tmp_path):
    def stop(event):
        if event.finished == 2:
            raise Cancelled

    (data / "P4/P4_t1ce.nii.gz").write_bytes(b"damaged")
    whole, broken = tmp_path / "whole", data / "results"
    ran("radiomics", data, whole)
    with pytest.raises(Cancelled):
        jobs.run_cohort("radiomics", data, broken, workers=1, on_case=stop)
    assert [row["status"] for row in rows(broken / "summary.csv").values()] == ["done"] * 2 + ["pending"] * 4
    assert ran("radiomics", data, broken) == ["P2", "P3", "P4", "P5"]
    for name in ("summary.csv", "features.csv", "report.html"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()
    alone = jobs.study_radiomics(data / "P1", data / "P1/P1_seg.nii.gz")
    assert {name: float(rows(broken / "features.csv")["P1"][name]) for name in alone} == alone


def test_a_case_runs_again_only_if_its_inputs_options_or_outputs_changed(data, tmp_path):
    out = tmp_path / "out"
    keep(data, "P0", "P1", "P2", "P3")
    ran("radiomics", data, out)
    moved = data.rename(tmp_path / "moved")
    (moved / "P0/notes.txt").write_text("not an input")
    os.utime(moved / "P0/P0_t1ce.nii.gz", (0, 0))
    shutil.copy2(moved / "P0/P0_t1ce.nii.gz", moved / "P1/P1_t1ce.nii.gz")
    shutil.copy2(moved / "P0/P0_seg.nii.gz", moved / "P2/P2_seg.nii.gz")
    (out / "P3/features.csv").unlink()
    assert ran("radiomics", moved, out) == ["P1", "P2", "P3"]
    assert len(ran("radiomics", moved, out, params={"setting": {"binWidth": 10}})) == 4


def test_a_changed_age_or_model_is_noticed(data, tmp_path):
    keep(data, "P0", "P1")
    out, model = tmp_path / "out", shutil.copytree(SHIPPED / "survival", tmp_path / "model")
    options = {"model": model, "mask_pattern": "seg"}
    ran("survival", data, out, **options)
    (data / "cases.csv").write_text("case,age\nP0,50\nP1,80\n")
    assert ran("survival", data, out, **options) == ["P1"]
    assert json.loads((out / "P1/result.json").read_text())["inputs"]["age"] == 80
    card = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(card | {"name": "retrained"}))
    assert ran("survival", data, out, **options) == ["P0", "P1"]


def test_a_bad_case_is_named_and_loses_its_stale_result(data, tmp_path, brainrl_command):
    keep(data, "P0", "P1", "P2")
    out = tmp_path / "out"
    assert brainrl_command("radiomics", data, "--out", out)[0] == 0
    (data / "P1/P1_t1ce.nii.gz").unlink()
    (data / "P1/Jane Doe_t1ce.nii.gz").write_bytes(b"damaged")
    status, output, errors = brainrl_command("radiomics", data, "--out", out)
    assert status == 1 and "2 of 3 cases done" in output
    events = list(filter(None, map(CaseEvent.parse, errors.splitlines())))
    assert [(one.finished, one.total, one.case, one.status) for one in events] == [
        (1, 3, "P0", "skipped"), (2, 3, "P2", "skipped"), (3, 3, "P1", "failed"),
    ]  # fmt: skip
    assert events[-1].cause == rows(out / "summary.csv")["P1"]["cause"]
    assert events[-1].cause.startswith("the t1ce image: unreadable")
    assert [path.name for path in (out / "P1").iterdir()] == ["earlier-1"]
    assert (out / "P1/earlier-1/features.csv").is_file()
    assert list(rows(out / "features.csv")) == ["P0", "P2"]
    for text in (errors, *(path.read_text() for path in out.rglob("*") if path.is_file())):
        assert "Doe" not in text and str(tmp_path) not in text


def test_a_dicom_archive_names_no_patient(tmp_path):
    volumes = {"t1ce": tumor_study(True, np.random.default_rng(0))[0]["t1ce"]}
    for number, name in enumerate(("Doe^Jane", "Roe^Richard")):
        folder = tmp_path / "archive" / name.replace("^", ", ")
        write_study(
            folder, volumes, PatientName=name, PatientID=str(number + 1), StudyInstanceUID=f"1.{number}"
        )
    result = jobs.run_cohort("radiomics", tmp_path / "archive", tmp_path / "out")
    assert [one.cause.split(";")[0] for one in result.failed] == ["no reference"] * 2
    written = "".join(f"{path.name} {path.read_text()}" for path in (tmp_path / "out").glob("*.[chj]*[vln]"))
    assert "summary.csv" in written and not any(word in written for word in ("Jane", "Roe", "archive"))


def test_bad_options_cost_no_earlier_result(data, tmp_path, brainrl_command):
    keep(data, "P0", "P1")
    out = tmp_path / "out"
    ran("radiomics", data, out)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    for arguments, cause in [
        (["localize", data, "--model", SHIPPED / "grade"], "a grade model"),
        (["localize", data, "--point", "1,2,3"], "--point is for one case"),
        (["localize", data, "--device", "abacus"], "device abacus"),
        (["localize", data / "P0", "--scheduler", "unused"], "--scheduler is for"),
        (["segment", data, "--preset", "none-such"], "no such preset"),
        (["classify", "dementia", data, "--age", "70"], "--age is for one case"),
        (["classify", "survival", data, "--age-column", "years"], "no column years"),
        (["radiomics", data, "--workers", "2", "--scheduler", "unused"], "--workers"),
    ]:
        status, _, errors = brainrl_command(*arguments, "--out", out)
        assert (status, cause in errors, len(errors.splitlines())) == (2, True, 1), errors
    with pytest.raises(InputError, match="preset: not an option"):
        jobs.run_cohort("localize", data, out, preset="default")
    with folders.held(out), pytest.raises(InputError, match="another cohort run"):
        ran("radiomics", data, out)
    assert before == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_names_stay_text_and_an_edited_summary_is_kept(data, tmp_path):
    keep(data, "P0", "P1")
    name, out = "=1+<b>#1 & co", tmp_path / "out"
    (data / "P0").rename(data / name)
    ran("radiomics", data, out)
    assert f"'{name}" in rows(out / "summary.csv") and f"'{name}" in rows(out / "features.csv")
    page = (out / "report.html").read_text()
    assert "<b>" not in page and 'href="./%3D1%2B%3Cb%3E%231%20%26%20co/report.html"' in page
    (out / "summary.csv").write_text("my notes")
    for _ in range(2):
        assert ran("radiomics", data, out) == []
    assert [path.read_text() for path in out.glob("summary-earlier-*")] == ["my notes"]


def test_survival_takes_ages_from_beside_the_data(data, tmp_path, brainrl_command):
    keep(data, "P1", "P5")
    out = tmp_path / "out"
    assert brainrl_command("classify", "survival", data, "--mask", "seg", "--out", out)[0] == 1
    alone = jobs.classify_study("survival", data / "P1", mask=data / "P1/P1_seg.nii.gz", age=51)
    found = rows(out / "predictions.csv")
    assert read_result(out / "P1")["probabilities"] == alone.probabilities
    assert found["P1"]["prediction"] == (alone.prediction or "")
    assert float(found["P1"]["age_only_p_long"]) == alone.age_only["long"]
    assert found["P5"]["prediction"] == found["P5"]["p_short"] == ""
    assert "needs an age" in rows(out / "summary.csv")["P5"]["cause"]


@pytest.mark.parametrize(
    ("command", "column"),
    [
        (["localize"], "center_r_mm"),
        (["segment"], "whole_ml"),
        (["localize", "--target", "hippocampus"], "left_confidence"),
        (["segment", "--target", "hippocampus"], "right_mm2"),
        (["classify", "dementia"], "p_dementia"),
    ],
)
def test_every_job_runs_on_a_cohort(command, column, phantom, save_case, tmp_path, brainrl_command):
    volumes = {"t1": coronal()} if len(command) > 1 else {"flair": phantom[0]["flair"]}
    data, out = save_case(tmp_path / "data/A", volumes).parent, tmp_path / "out"
    (data / "cases.csv").write_text("case,age\nA,75\n")
    assert brainrl_command(*command, data, "--out", out)[0] == 0
    assert np.isfinite(float(rows(out / "summary.csv")["A"][column]))
    assert 'href="./A/report.html"' in jobs.report(out).read_text()
    assert "data:image/png" in (out / "A/report.html").read_text()


def test_default_workers_follow_cases_cores_and_memory(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)
    for cases, gigabytes, expected in [(3, 64, 1), (4, 64, 2), (60, 64, 6), (60, 8, 3), (60, 1, 1)]:
        monkeypatch.setattr(
            psutil, "virtual_memory", lambda g=gigabytes: SimpleNamespace(available=g * 10**9)
        )
        assert running.default_workers(cases) == expected


def test_an_edited_feature_table_and_a_page_of_the_users_are_kept(data, tmp_path):
    keep(data, "P0", "P1")
    (out := tmp_path / "out").mkdir()
    (out / "report.html").write_text("my page")
    ran("radiomics", data, out)
    (out / "features.csv").write_text("my grades")
    for _ in range(2):
        ran("radiomics", data, out)
    assert [path.read_text() for path in out.glob("features-earlier-*")] == ["my grades"]
    assert [path.read_text() for path in out.glob("earlier-*/*")] == ["my page"]


def test_a_stopped_run_leaves_no_rows_of_an_earlier_one(data, tmp_path):
    def stop(event):
        raise Cancelled

    keep(data, "P0", "P1")
    out = tmp_path / "out"
    ran("survival", data, out, mask_pattern="seg")
    (data / "cases.csv").write_text("case,age\nP0,80\nP1,80\n")
    with pytest.raises(Cancelled):
        jobs.run_cohort("survival", data, out, mask_pattern="seg", on_case=stop)
    assert [bool(row["age_only_p_long"]) for row in rows(out / "predictions.csv").values()] == [True, False]


def test_a_table_that_a_spreadsheet_has_locked_stops_no_case(data, tmp_path, monkeypatch):
    def locked(*arguments):
        raise PermissionError

    monkeypatch.setattr(cohorts, "write_summary", locked)
    with pytest.raises(PermissionError):
        ran("radiomics", data, tmp_path / "out")
    assert len(list(tmp_path.glob("out/*/result.json"))) == 6


def test_jobs_share_a_cases_folder_and_a_failure_leaves_its_mask(phantom, save_case, tmp_path):
    data = save_case(tmp_path / "data/A", {"flair": phantom[0]["flair"]}).parent
    ran("segment", data, data)
    assert not jobs.run_cohort("radiomics", data, data, mask_pattern="segmentation.nii.gz").failed
    assert (data / "A/preview.png").exists()
    (failed,) = jobs.run_cohort("grade", data, data, mask_pattern="segmentation.nii.gz").failed
    assert "needs a t1ce" in failed.cause and (data / "A/segmentation.nii.gz").exists()


@pytest.mark.parametrize("name", ["features.csv", "report.html"])
@pytest.mark.parametrize("content", ["", "altered"])
def test_an_emptied_or_altered_file_is_made_again_and_kept(data, tmp_path, name, content):
    keep(data, "P0", "P1")
    out = tmp_path / "out"
    ran("radiomics", data, out)
    jobs.report(out)
    written = (out / "P1" / name).read_bytes()
    (out / "P1" / name).write_text(content)
    assert ran("radiomics", data, out) == ["P1"]
    assert (out / "P1" / name).read_bytes() == written
    assert (out / "P1/earlier-1" / name).read_text() == content


def test_tables_are_kept_when_their_results_are_not_in_the_new_ones(data, tmp_path):
    out, later = tmp_path / "out", (data / "P2").rename(tmp_path / "P2")
    keep(data, "P0", "P1")
    ran("radiomics", data, out)
    later.rename(data / "P2")
    assert ran("radiomics", data, out) == ["P2"] and not list(out.glob("*earlier*"))
    features = (out / "features.csv").read_bytes()
    ran("radiomics", data, out, params={"setting": {"binWidth": 10}})
    assert [path.read_bytes() for path in out.glob("earlier-*/features.csv")] == [features]


def test_two_jobs_share_a_cohorts_folder_and_each_resumes_with_its_reviews(data, tmp_path):
    keep(data, "P0", "P1")
    out = tmp_path / "out"
    ran("radiomics", data, out)
    summary = (out / "summary.csv").read_bytes()
    write_review(out / "P0", Review(run_id(read_result(out / "P0")), note="Seen."))
    ran("grade", data, out, mask_pattern="seg")
    assert (out / "result-radiomics/summary.csv").read_bytes() == summary
    assert [read_result(folder)["kind"] for folder in (out, out / "P0")] == ["predictions", "grade"]
    page = (out / "result-radiomics/report.html").read_text()
    assert 'href="../P0/result-radiomics/report.html"' in page and "reviewed" in page
    assert ran("radiomics", data, out) == []
    assert (read_result(out / "P0")["kind"], read_review(out / "P0").note) == ("radiomics", "Seen.")
    assert (out / "summary.csv").read_bytes() == summary and not (out / "result.json").exists()
    assert ran("grade", data, out, mask_pattern="seg") == []
    assert not list(out.rglob("*earlier*"))


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_full_disk_stops_the_run_and_costs_no_result_or_table(data, tmp_path):
    import resource

    keep(data, "P0", "P1")
    out = tmp_path / "out"
    ran("radiomics", data, out)
    before, limits = snapshot(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(InputError, match="the disk is full, so the run has stopped"):
            ran("radiomics", data, out, params={"setting": {"binWidth": 10}})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot(out) == before
    assert ran("radiomics", data, out) == []


def test_a_cohorts_tables_are_written_together_or_not_at_all(data, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    keep(data, "P0")
    out = tmp_path / "out"
    ran("survival", data, out, mask_pattern="seg")
    summary = (out / "summary.csv").read_bytes()
    (data / "cases.csv").write_text("case,age\nP0,80\n")
    monkeypatch.setattr(cohorts, "write_table", full)
    with pytest.raises(InputError, match="Finished cases and earlier results are kept"):
        ran("survival", data, out, mask_pattern="seg")
    assert (out / "summary.csv").read_bytes() == summary


def test_a_full_disk_leaves_an_edited_summary_where_it_is(data, tmp_path, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    keep(data, "P0")
    out = tmp_path / "out"
    ran("radiomics", data, out)
    (out / "summary.csv").write_text("my notes")
    before = snapshot(out)
    monkeypatch.setattr("brainrl.storage.journal.flush", full)
    with pytest.raises(InputError, match="the disk is full"):
        ran("radiomics", data, out)
    assert snapshot(out) == before


@pytest.mark.parametrize("is_same_patient", [True, False])
def test_jobs_that_read_different_sequences_share_a_case(is_same_patient, phantom, save_case, tmp_path):
    def cohort(name, seed):
        volumes, labels = tumor_study(True, np.random.default_rng(seed))
        volumes = {"t1ce": volumes["t1ce"], "t1": phantom[0]["t1"]}
        return save_case(tmp_path / name / "A", volumes, labels).parent

    data, out = cohort("first", 0), tmp_path / "out"
    ran("grade", data, out, mask_pattern="seg")
    ran("localize_hippocampus", data if is_same_patient else cohort("second", 1), out)
    assert list(read_result(out / "A")["image_checksums"]) == ["t1"]
    links = re.findall(r'href="([^"]*)', (out / "result-grade/report.html").read_text())
    if is_same_patient:
        assert links == ["../A/result-grade/report.html"]
        assert ran("grade", data, out, mask_pattern="seg") == [] == ran("localize_hippocampus", data, out)
        assert not list(out.rglob("*earlier*"))
    else:
        assert links == [] and read_result(out / "A/earlier-1")["kind"] == "grade"
