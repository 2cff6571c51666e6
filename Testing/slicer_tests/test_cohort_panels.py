"""Cohort runs in the real worker, the worklist, and reports."""

import gc
import json
import shutil

import numpy as np
import pytest
import slicer
from bilateral.heads import labelled_slice
from numpy.testing import assert_allclose
from PySide6.QtTest import QTest
from slicer_support.driving import choose, click, finish, items, message, overlay, press, reveal, rows, settle
from slicer_support.samples import add_roi, add_study, bounds_around, world_bounds

from brainrl import jobs
from brainrl.cohorts.results import CaseEvent
from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Box
from brainrl.results import Finding
from brainrl.reviews import read_review
from brainrl.scene.segments import read_named
from brainrl.scene.tables import read_table
from brainrl.worker.job import Job

CASES = ["a ü", "b", "c"]


@pytest.fixture(scope="module")
def slices(tmp_path_factory, save_case):
    """Three synthetic coronal slices with ages, and a truncated one."""
    data = tmp_path_factory.mktemp("cohort") / "my cases"
    for seed, name in enumerate([*CASES, "d"]):
        save_case(data / name, {"t1": labelled_slice(seed)[0]})
    (data / "d/d_t1.nii.gz").write_bytes((data / "d/d_t1.nii.gz").read_bytes()[:900])
    (data.parent / "ages.csv").write_text("case,age\na ü,70\nb,80\nc,45\nd,70", encoding="utf-8")
    return data


def run_in_worker(logic, job, data, out):
    logic.submit("run_cohort", job=job, data=data, out=out, workers=1).wait()
    return logic.openCohort(data, out)


def step(panel, button):
    click(button)
    finish(panel)
    assert message(panel) == ""


def test_a_cohort_is_cancelled_resumed_and_summarized(desktop, localizer, slices, scene, tmp_path):
    section, logic, out = localizer.cohortRun, localizer.logic, tmp_path / "out"
    ui, labels = section.ui, []
    choose(localizer.ui.targetCombo, 1)
    ui.casesPath.currentPath, ui.resultsPath.currentPath = str(slices), str(out)
    click(ui.openCohortButton)
    assert "holds no cohort's results" in message(section)
    click(localizer.options.ui.outlineCheck)
    job = logic.runCohort(slices, out, outline=True, workers=1)
    job.observers.append(lambda job: labels.append(section.status.ui.stageLabel.text))
    job.observers.append(lambda job: logic.cancelCohort() if job.cases else None)
    settle(lambda: job.done)
    assert "Run it again to resume" in message(section) and logic.workers.cohort.pid is None
    assert any(label.startswith("1 of 4 cases, ") and label.endswith(" s left") for label in labels)
    assert logic.openCohort(slices, out).cases("pending")
    first = (out / CASES[0] / "result.json").read_bytes()

    click(ui.runCohortButton)
    settle(lambda: not logic.workers.cohort.jobs)
    assert message(section) == "" and (out / CASES[0] / "result.json").read_bytes() == first
    assert ui.countsLabel.text == "out: 3 done, 1 failed, 0 not run yet."
    assert ui.failedText.plainText.startswith("d: ") and "truncated" in ui.failedText.plainText
    click(ui.summaryButton)
    table = read_table(scene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID()))
    assert table["case"] == [*CASES, "d"] and table["left_mm2"][0] > 100 and np.isnan(table["left_mm2"][3])
    click(ui.cohortPageButton)
    assert desktop.opened[-1] == str(out / "report.html") and items(localizer.worklist.ui.caseCombo) == CASES


def test_the_classifier_runs_a_cohort_and_names_what_fails(open_panel, slices, tmp_path):
    classifier = open_panel("BrainRLClassifier")
    section, logic = classifier.cohortRun, classifier.logic
    logic.setTask("dementia")
    with pytest.raises(InputError, match="not a folder or table of several cases"):
        logic.runCohort(slices / "b", tmp_path).wait()
    cohort = logic.runCohort(slices, tmp_path, slices.parent / "ages.csv", workers=2).wait()
    settle()
    assert list(cohort.cases("done", "prediction")) == CASES[:2]
    assert "c: age 45: this dementia model" in section.ui.failedText.plainText
    job = Job("cohort", settle)
    job.report(CaseEvent(11, 60, "failed", "k", 190))
    job.report(CaseEvent(12, 60, "done", "l", 185))
    assert section.status.stageText(job) == "12 of 60 cases, 1 failed, 3 min 5 s left"


def test_an_archive_is_scanned_into_a_table(localizer, slices, tmp_path):
    table = localizer.logic.scan(slices, tmp_path / "cases.csv").wait()
    assert table == tmp_path / "cases.csv" and CASES[0] in table.read_text(encoding="utf-8-sig")


def test_the_worklist_keeps_every_decision_and_no_node(desktop, localizer, slices, scene, tmp_path):
    logic, ui, folder = localizer.logic, localizer.worklist.ui, tmp_path / CASES[0]
    run_in_worker(logic, "localize_hippocampus", slices, tmp_path)
    press(ui.nextCaseButton, "Shift+J")
    finish(localizer)
    stored = [Finding.from_json(one) for one in json.loads((folder / "result.json").read_text())["findings"]]
    assert (logic.caseName, logic.target.name) == (CASES[0], "hippocampus") and overlay() is logic.run.gradcam
    assert_allclose(world_bounds(logic.findings[1].roi), bounds_around(stored[1].box), atol=0.01)
    logic.goToStep(0)
    assert_allclose(world_bounds(logic.replay.box), bounds_around(stored[0].trajectory[0].box), atol=0.01)

    click(localizer.review.ui.rejectButton)
    assert read_review(folder).findings[0].decision == "rejected"  # At once: Slicer may crash.
    logic.addFinding(add_roi(Box.aligned((30, -15, -10), (9, 1, 7))))
    QTest.keyClicks(reveal(localizer.report.ui.noteEdit), "noisy <b>")
    click(ui.nextCaseButton)
    logic.findings[1].roi.SetSize(31, 1, 22)  # As with the handles, and while the next case loads.
    finish(localizer)
    assert logic.caseName == "b" and items(ui.caseCombo) == [f"{CASES[0]} (reviewed)", "b", "c"]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "noisy &lt;b&gt;" in page and "31 x 1 x 22" in page and "Added, drawn" in page

    def count():
        gc.collect()
        return scene.GetNumberOfNodes(), sum(
            isinstance(one, slicer.vtkMRMLVolumeNode) for one in gc.get_objects()
        )

    before = count()
    for button in (ui.nextCaseButton, ui.previousCaseButton):
        step(localizer, button)
    assert count() == before and read_review(tmp_path / "b") is None
    step(localizer, ui.saveReviewButton)
    assert read_review(tmp_path / "b").findings[0].decision == "unreviewed"
    saved = (folder / "review.json").read_bytes()
    step(localizer, ui.previousCaseButton)
    assert [row[4] for row in rows(localizer.review.ui.findingsTable)] == [
        "rejected",
        "edited",
        "accepted, drawn",
    ]
    assert localizer.report.ui.noteEdit.text == "noisy <b>"
    step(localizer, localizer.report.ui.reportButton)
    assert (
        desktop.opened[-1] == str(folder / "report.html") and (folder / "review.json").read_bytes() == saved
    )

    mine = logic.outline().wait()
    step(localizer, ui.nextCaseButton)
    assert scene.IsNodePresent(mine.segmentation) and not mine.segmentation.GetDisplayVisibility()
    step(localizer, ui.previousCaseButton)
    assert logic.currentOutline == mine
    logic.setNote("typed last")
    scene.Clear()
    finish(localizer)
    assert "typed last" in (folder / "report.html").read_text(encoding="utf-8")


def test_an_edited_outline_is_kept_and_wrong_images_are_refused(localizer, slices, reopen, tmp_path):
    data, logic, out = shutil.copytree(slices, tmp_path / "cases"), localizer.logic, tmp_path / "out"
    run_in_worker(logic, "segment_hippocampus", data, out)
    logic.openCase("b").wait()
    node, image = logic.currentOutline.segmentation, logic.volumes["t1"]
    edited = slicer.util.arrayFromSegmentBinaryLabelmap(node, "left hippocampus", image).copy()
    edited[80:84, :, 50:55] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(edited, node, "left hippocampus", image)
    logic.stepCase().wait()
    reopen()
    assert logic.caseName == "c"
    logic.stepCase(-1).wait()
    assert not list((out / "c").glob("review*"))
    labels, names = read_named(logic.currentOutline.segmentation, logic.volumes["t1"])
    assert names[1] == "Left hippocampus" and np.array_equal(labels.array == 1, edited.T > 0)

    another, moved = labelled_slice(0)[0], labelled_slice(2)[0]
    moved.affine[0, 3] += 5
    for image in (another, moved):
        write_volume(image, data / "c/c_t1.nii.gz")
        with pytest.raises(InputError, match="not the images"):
            logic.openCase("c").wait()
    result = json.loads((out / "b/result.json").read_text())
    (out / "b/result.json").write_text(json.dumps(result | {"timings_s": {}}))
    for action in (lambda: logic.setStatus("accepted"), lambda: logic.openCase(CASES[0])):
        with pytest.raises(InputError, match=r"run again.*still in the scene"):
            action()
    assert logic.finding.status == "accepted"


def test_the_report_of_the_study_on_screen(desktop, localizer, slab, tmp_path):
    logic, desktop.browsed = localizer.logic, str(tmp_path)
    add_study({"flair": slab[0]["flair"]}, "Doe")
    logic.localize().wait()
    logic.setStatus("accepted")
    logic.resize((44, 52, 40))
    whole_ml = logic.outline().wait().record["volumes_ml"]["whole"]
    (tmp_path / "BrainRL-report-1.html").write_text("another patient's")
    step(localizer, localizer.report.ui.reportButton)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "BrainRL-report-1.html",
        "BrainRL-report-2.html",
    ]
    page = (tmp_path / "BrainRL-report-2.html").read_text(encoding="utf-8")
    for expected in ("lesion, left", "accepted", "44 x 52 x 40", f"{whole_ml:.2f}", "image/png"):
        assert expected in page
    assert ">Doe" not in page and "Doe_" not in page and "has edited" not in page


def test_the_worklist_opens_findings_after_a_classifier_ran_in_their_folder(localizer, slices, tmp_path):
    jobs.run_cohort("segment_hippocampus", slices, tmp_path, workers=1)
    jobs.run_cohort("dementia", slices, tmp_path, labels=slices.parent / "ages.csv", workers=1)
    logic = localizer.logic
    logic.openCohort(slices, tmp_path)
    logic.openCase("b").wait()
    logic.setStatus("rejected", logic.findings[0])
    assert read_review(tmp_path / "b/result-segment_hippocampus").findings[0].decision == "rejected"
    assert "rejected" in logic.saveReview().wait().read_text(encoding="utf-8")
