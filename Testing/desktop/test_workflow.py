"""A radiologist's work in the application, with the mouse and the keyboard."""

import re
import shutil

import numpy as np
import pytest
from dicom_files import write_study

from brainrl import jobs
from brainrl.imaging.study import load_study
from brainrl.targets import part_named

pytestmark = pytest.mark.desktop

L, C = "localizer()", "classifier()"
RED, VIEW_3D = "slice_view('Red')", "view_3d()"
YELLOW, BLUE = (1.0, 0.9, 0.1), (0.2, 0.75, 1.0)
CENTER = f"{L}.logic.finding.box.center_ras_mm.tolist()"


def load(app, files):
    for path in files.values():
        app.run(f"slicer.util.loadVolume({str(path)!r})")
    app.settle()


def find(app):
    app.click(f"{L}.ui.findButton")
    app.finish()


def outline(app):
    app.click(f"{L}.outline.ui.outlineButton")
    app.finish()


def draw_box(app, button, center, half_mm):
    app.click(button)
    for sign in (-1, 1):
        corner = np.add(center, (sign * half_mm, sign * half_mm, 0)).tolist()
        app.click_at(*app.ask(f"in_slice('Red', {corner})"))


def test_images_added_singly_are_found_and_outlined_as_on_the_command_line(app, patients):
    for path in patients[0].values():
        app.add_data(path)
    assert app.ask(f"list({L}.logic.volumes)") == ["t1", "t1ce", "t2", "flair"]
    find(app)
    expected = jobs.segment(patients[0])
    assert app.ask(f"{L}.study.ui.studyFold.text") == "Study: T1, T1 contrast, T2, FLAIR"
    assert app.ask(f"{L}.replay.player.ui.stepLabel.text").endswith(
        f"/ {len(expected.findings[0].trajectory)}"
    )

    app.xdotool("mousemove", *app.ask(f"in_slice('Red', {CENTER})"))  # Data Probe is at its tallest.
    for widget in (
        "ui.scopeLabel",
        "review.ui.findingsTable",
        "replay.player.ui.playButton",
        "replay.ui.plotRow",
    ):
        assert app.ask(f"is_whole({L}.{widget})"), widget
    assert app.pixels_of(YELLOW, VIEW_3D) > 500 and app.pixels_of(YELLOW, RED) > 500
    brain = app.ask(f"np.mean(slicer.util.arrayFromModelPoints({L}.logic.run.brain), axis=0)")
    assert np.linalg.norm(app.ask("nodes('Camera')[0].GetFocalPoint()") - brain) < 15

    outline(app)
    volumes = dict(app.ask(f"rows({L}.outline.ui.volumesTable)"))
    assert float(volumes["Whole tumor"]) == pytest.approx(expected.volumes_ml["whole"], abs=0.01)
    assert float(volumes["Enhancing tumor"]) == pytest.approx(expected.volumes_ml["enhancing"], abs=0.01)
    for part in ("necrosis", "edema", "enhancing"):
        assert app.pixels_of(part_named(part).color, RED) > 50, part
        assert app.pixels_of(part_named(part).color, f"{L}.outline.ui.legendLabel") > 20, part

    offered = app.ask(f"[name for one in {L}.selectors for name in listed(one)]")
    assert "BrainRL outline" in offered and not [name for name in offered if re.search("Grad-CAM|step", name)]
    for tab in range(app.ask(f"{L}.ui.tabs.count")):
        app.run(f"{L}.ui.tabs.currentIndex = {tab}")
        app.settle()
        assert app.ask(f"cut_labels({L}.parent)") == []


def test_a_drawn_box_is_searched_replayed_added_and_outlined(app, patients):
    load(app, patients[1])
    find(app)
    center = app.ask(CENTER)
    draw_box(app, f"{L}.start.ui.boxButton", np.add(center, (-20, 0, 0)), 60)
    assert app.ask("len(nodes('MarkupsFiducial'))") == 0
    assert app.ask(f"{L}.logic.chosen('Start').GetSize()")[:2] == pytest.approx((120, 120), abs=2)
    app.click(f"{L}.start.ui.searchButton")
    app.finish()
    assert np.linalg.norm(np.subtract(app.ask(CENTER), center)) < 5
    assert app.pixels_of(BLUE, VIEW_3D) > 20  # The path.

    app.press("p")
    assert app.ask(f"{L}.logic.replay.step") < 8 and app.pixels_of(BLUE, RED) > 500
    app.wait(f"{L}.logic.replay.at_end")
    for button in ("positionButton", "sizeButton", "qValuesButton"):
        app.click(f"{L}.replay.ui.{button}")
        app.picture()
        assert app.ask("plot_shows_all()"), button
    app.run("slicer.app.layoutManager().layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView")

    draw_box(app, f"{L}.start.ui.boxButton", np.add(center, (-60, 0, 0)), 10)
    app.click(f"{L}.start.ui.addFindingButton")
    assert app.ask(f"rows({L}.review.ui.findingsTable)")[-1][1::3] == ["left", "accepted, drawn"]
    app.press("n", "j")
    draw_box(app, f"{L}.outline.ui.drawButton", center, 15)
    app.click(f"{L}.outline.ui.outlineBoxButton")
    app.finish()
    assert 10 < app.ask(f"{L}.logic.currentOutline.record['volumes_ml']['whole']") <= 31**3 / 1000


def test_slicers_own_keys_still_work_beside_ours(app, patients):
    load(app, {"flair": patients[1]["flair"]})
    find(app)
    size, offset = f"{L}.logic.finding.box.size_mm.tolist()", f"{RED}.mrmlSliceNode().GetSliceOffset()"
    distance = "nodes('Camera')[0].GetCamera().GetDistance()"
    before = {what: app.ask(what) for what in (size, offset, distance)}
    app.click_at(*app.ask(f"on_screen({RED})"))
    app.press("f", "f", "b")
    app.click_at(*app.ask(f"on_screen({VIEW_3D})"))
    app.press("minus")
    assert abs(app.ask(offset) - before[offset]) == pytest.approx(1, abs=0.5)
    assert app.ask(distance) > before[distance] and app.ask(size) == before[size]
    app.press("m", "m", "l")
    assert app.ask(size) == pytest.approx(np.add(before[size], 2))


@pytest.mark.parametrize("module", ["BrainRLClassifier", "Data"])
def test_no_result_is_drawn_on_a_second_patient(app, patients, module):
    load(app, patients[1])
    find(app)
    outline(app)
    app.click(f"{L}.replay.ui.gradcamCheck")
    app.open(module)
    first = app.ask(f"{L}.logic.volumes['flair'].GetID()")
    app.add_data(patients[0]["flair"])
    assert np.ptp(np.asarray(app.picture(RED), int), axis=2).max() == 0  # All gray.
    assert app.pixels_of(YELLOW, VIEW_3D) == 0
    app.run(f"slicer.util.setSliceViewerLayers(background={first!r})")
    app.settle()
    assert app.pixels_of(YELLOW, RED) > 500


@pytest.mark.parametrize("name", ["scene.mrml", "scene.mrb"])
def test_reviews_of_two_runs_and_two_patients_come_back_from_a_saved_scene(app, patients, tmp_path, name):
    for patient, keys in ((0, "ym"), (0, "nl"), (1, "yll")):
        if not app.ask(
            f"any({patients[patient]['flair'].name[:-7]!r} == n.GetName() for n in nodes('Volume'))"
        ):
            load(app, {"flair": shutil.copy(patients[patient]["flair"], tmp_path)})
        find(app)
        app.press(*keys)
    outline(app)
    reviews, volumes = app.ask("reviews()"), app.ask(f"rows({L}.outline.ui.volumesTable)")
    assert [run[0][0] for run in reviews.values()] == ["accepted", "rejected", "accepted"]
    saved = app.save_scene(tmp_path / "saved", name)
    app.close_scene()
    app.add_data(saved)
    assert app.ask("reviews()") == reviews and app.ask(f"rows({L}.outline.ui.volumesTable)") == volumes

    app.choose(f"{L}.review.ui.runCombo", 0)
    app.press("n", "m")
    edited = app.ask("reviews()")
    assert edited != reviews
    saved = app.save_scene(tmp_path / "saved", name)
    app.close_scene()
    app.add_data(saved)
    assert app.ask("reviews()") == edited


def test_a_dicom_study_is_searched_and_graded_and_its_database_may_close(app, patients, tmp_path):
    volumes = load_study(patients[1]).volumes
    folder = write_study(tmp_path / "dicom", {name: volumes[name] for name in ("t1ce", "flair")})
    app.run(
        "from DICOMLib import DICOMUtils\n"
        f"original = DICOMUtils.openTemporaryDatabase({str(tmp_path / 'database')!r})\n"
        f"DICOMUtils.importDicom({str(folder)!r})\n"
        "DICOMUtils.loadPatientByUID(slicer.dicomDatabase.patients()[0])"
    )
    app.forget_log()  # Slicer's own loader has remarks.
    app.wait(f"len({L}.logic.volumes) == 2")
    find(app)
    assert app.ask(f"rows({L}.review.ui.findingsTable)")[0][1] == "right"
    app.run("slicer.dicomDatabase.closeDatabase()")
    app.open("BrainRLClassifier")
    app.click(f"{C}.case.ui.classifyButton")
    app.finish()
    assert app.ask(f"{C}.result.ui.headlineLabel.text").startswith("Most likely")
    assert not re.search(r"[+-]0\.00\b", app.ask(f"{C}.result.ui.waterfallLabel.text"))
    assert app.ask(f"is_whole({C}.ui.scopeLabel) and is_whole({C}.result.ui.probabilitiesLabel)")
    assert app.ask(f"cut_labels({C}.parent)") == [] and "Hildegard" not in app.log


def test_an_error_stands_out(app):
    app.click(f"{L}.ui.findButton")
    assert "No image is chosen" in app.ask(f"{L}.status.ui.messageLabel.text")
    assert app.pixels_of((224, 49, 49), f"{L}.status.ui.messageLabel") > 30


def test_reviewed_studies_train_a_model_to_the_end_within_the_charts_axes(app, patients, tmp_path):
    app.type_into(f"{L}.cases.ui.dataPath", tmp_path / "cases")
    for files in patients:
        load(app, {"flair": files["flair"]})
        find(app)
        app.press("y", *"jn" * (app.ask(f"len({L}.logic.findings)") - 1))
        app.click(f"{L}.cases.ui.exportBoxesButton")
        app.finish()
    # The preset, shortened from hours.
    app.run(f"import functools; {L}.logic.train = functools.partial({L}.logic.train, steps_scale=0.003)")
    app.type_into(f"{L}.cases.training.ui.outPath", tmp_path / "my model")
    app.click(f"{L}.cases.training.ui.trainButton")
    app.wait(f"not {L}.logic.workers.training.jobs")
    assert "Training is finished" in app.ask(f"{L}.cases.training.status.ui.messageLabel.text")
    for curve in range(3):
        app.choose(f"{L}.cases.training.ui.curveCombo", curve)
        app.picture()
        assert app.ask("plot_shows_all()")
    app.choose(f"{L}.model.ui.modelCombo", 1)
    find(app)
    assert app.ask(f"{L}.logic.run.record['models']['localizer']['name']") == "my model"
