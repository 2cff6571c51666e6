"""What only the desktop application does to the modules, as the stand-ins repeat it."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from PIL import ImageQt
from slicer_support import samples
from slicer_support.driving import click, drawn_range, finish, message, overlay, rows, settle
from slicer_support.rendering import SliceView, ThreeDView, pixels_of
from slicer_support.samples import LESION, add_image, add_study, affine_of, file_as_dicom, lesion_image

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Box, Volume
from brainrl.progress import Update
from brainrl.scene import views
from brainrl.scene.bundle import write_bundle
from brainrl.scene.findings import STATUS_COLORS
from brainrl.scene.nodes import Folder
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.studies import StudyNodes
from brainrl.scene.tables import LearningCurves
from brainrl.targets import part_named

IMAGE = lesion_image(affine_of(offset=(-20, -24, -18)))
YELLOW = STATUS_COLORS["unreviewed"]


def add_run(panel, image=IMAGE):
    brain = Volume(np.ones(image.array.shape, bool), image.affine)
    run = RunNodes.add(panel.logic.study(), replace(samples.localization_on(image.grid), brain=brain))
    panel.logic.selectRun(run)
    settle()
    return run


def add_outline(panel):
    panel.logic.selectOutline(OutlineNodes.add(panel.logic.study(), samples.segmentation_on(IMAGE.grid)))
    settle()


def saved(folder, name, volume=IMAGE):
    folder.mkdir(exist_ok=True)
    write_volume(volume, folder / f"{name}.nii.gz")
    return folder / f"{name}.nii.gz"


def reviews(scene):
    return [[(one.status, *one.box.size_mm.round()) for one in run.findings] for run in RunNodes.all(scene)]


def save_and_reopen(desktop, folder):
    folder.mkdir()
    desktop.save_files(folder / "scene.mrml")
    desktop.scene.Clear()
    desktop.scene.SetURL(str(folder / "scene.mrml"))
    assert desktop.scene.Import()


def test_two_runs_and_two_patients_keep_their_own_boxes_in_separate_files(
    desktop, localizer, scene, tmp_path
):
    for patient, size_mm in (("P1", 11), (None, 12), ("P2", 13)):
        if patient:  # Under a patient of its own, as DICOM is.
            file_as_dicom(add_image(f"3: t1ce {patient}", IMAGE), patient)
        add_run(localizer)
        localizer.logic.resize([size_mm] * 3)
        localizer.logic.setStatus("accepted" if patient else "rejected")
    before = reviews(scene)
    assert [run[0][1] for run in before] == [11, 12, 13]
    save_and_reopen(desktop, tmp_path / "saved")
    assert reviews(scene) == before


@pytest.mark.parametrize("source", ["format-1.mrb", "command line"])
def test_scenes_that_are_added_to_each_other_are_saved_whole(desktop, localizer, scene, tmp_path, source):
    path = Path(__file__).parents[1] / "released" / source
    if source == "command line":
        write_bundle(path := tmp_path / "scene.mrb", {"t1ce": IMAGE}, samples.localization_on(IMAGE.grid))
    for size_mm in (11, 12):
        assert scene.ReadFromMRB(str(path), False)
        RunNodes.all(scene)[-1].findings[0].resize([size_mm] * 3)
        slicer.util.arrayFromVolume(RunNodes.all(scene)[-1].volumes["t1ce"])[0, 0, 0] = size_mm
    save_and_reopen(desktop, tmp_path / "saved")
    assert [run[0][1] for run in reviews(scene)] == [11, 12]
    assert [slicer.util.arrayFromVolume(run.volumes["t1ce"])[0, 0, 0] for run in RunNodes.all(scene)] == [
        11,
        12,
    ]


def test_images_that_are_added_one_at_a_time_are_all_chosen(desktop, localizer, tmp_path):
    for name in ("t1", "t1ce", "t2", "flair"):
        desktop.add_data(saved(tmp_path, f"case7_{name}"))
        settle()
    assert list(localizer.logic.volumes) == ["t1", "t1ce", "t2", "flair"]
    fold = localizer.study.ui.studyFold
    assert (fold.text, fold.collapsed) == ("Study: T1, T1 contrast, T2, FLAIR", False)
    add_run(localizer)
    assert fold.collapsed
    desktop.add_data(saved(tmp_path, "case8_t2"))
    settle()
    assert (fold.text, fold.collapsed) == ("Study: T2", False)


@pytest.mark.parametrize(
    ("folder", "name", "is_own"),
    [
        ("a", "case7_dwi_b1000", True),
        ("a", "case7_t1ce_N4", True),
        ("a", "visit1_case7_flair", False),
        ("a", "case8_flair", False),
        ("a", "case8_dwi", False),
        ("a", "Jones_case7_t1ce", False),
        ("b", "case7_flair", False),
    ],
)
def test_results_are_drawn_on_their_own_study_only_with_no_panel_open(
    desktop, localizer, tmp_path, folder, name, is_own
):
    def colored():
        settle()
        views.center_views(desktop.scene, IMAGE.grid.box(LESION).center_ras_mm)
        return np.ptp(view.picture().astype(int), axis=2).astype(bool).sum()

    own = desktop.add_data(saved(tmp_path / "a", "case7_t1ce"))
    add_run(localizer)
    add_outline(localizer)
    localizer.exit()
    with closing(SliceView(desktop.standalone, "Red")) as view:
        assert colored() > 100
        other = desktop.add_data(saved(tmp_path / folder, name))
        assert (colored() > 0) == is_own
        views.show_image(own)
        assert colored() > 100
        if not is_own:
            desktop.scene.RemoveNode(own)
            views.show_image(other)
            assert colored() == 0


def is_drawn(finding):
    settle()
    return finding.roi.GetDisplayNode().IsDisplayableInView("vtkMRMLSliceNodeRed")


def test_two_folders_stay_two_patients_in_a_bundle(desktop, localizer, scene, reopen, tmp_path):
    desktop.add_data(saved(tmp_path / "alice", "t1ce"))
    add_run(localizer)
    localizer.exit()
    desktop.add_data(saved(tmp_path / "bob", "flair"))
    settle()
    reopen()
    (run,) = RunNodes.all(scene)
    views.show_image(scene.GetFirstNodeByName("flair"), [])
    assert not is_drawn(run.findings[0])
    finding = run.findings[0]
    scene.RemoveNode(run.table)
    views.show_image(add_image("Output Volume", IMAGE), [])
    assert not is_drawn(finding)
    views.show_image(scene.GetFirstNodeByName("t1ce"), [])
    assert is_drawn(finding)


def test_results_show_on_a_denoised_image_and_on_its_source(desktop, localizer, tmp_path):
    source = desktop.add_data(saved(tmp_path, "case7_t1ce"))
    denoised = localizer.logic.study().add_volume(Folder.holding(source), "denoised", IMAGE)
    localizer.logic.setVolumes({"t1ce": denoised})
    (finding, _) = add_run(localizer).findings
    for image in (denoised, source, add_image("Output Volume", IMAGE)):
        views.show_image(image)
        assert is_drawn(finding)


def test_one_patients_box_or_outline_is_neither_offered_nor_used_for_the_next(desktop, localizer, open_panel):
    logic = localizer.logic
    add_study({"t1ce": IMAGE})
    add_outline(localizer)
    box, mask = logic.startPlacing(box=True), logic.currentOutline.segmentation
    desktop.place((0, 0, 0), (5, 5, 5))
    add_study({"t1ce": IMAGE}, "P2")
    add_run(localizer)
    assert not {box, mask} & {node for selector in localizer.selectors for node in selector.nodes()}
    classifier = open_panel("BrainRLClassifier").logic
    uses = [(logic.addFinding, box), (logic.searchFrom, box), (logic.outlineBoxes, box), (logic.refine, mask)]
    for use, node in [*uses, (logic.score, mask), (classifier.setMask, mask)]:
        with pytest.raises(InputError, match="made for another study"):
            use(node)


def test_painted_masks_of_one_name_are_told_apart_on_opening_and_other_names_stay(localizer, scene, reopen):
    images = [add_image(name, IMAGE) for name in ("pt_1_11_t1ce", "pt_11_1_t1ce")]
    for image in images:
        samples.add_segments(image, {"Tumor": IMAGE.array > 500})
        RunNodes.add(StudyNodes.of({"t1ce": image}), samples.localization_on(IMAGE.grid))
    reopen()
    names = {node.GetName() for node in scene.GetNodes()}
    assert {"pt_1_11_t1ce", "pt_11_1_t1ce", "my segments", "my segments 2"} <= names


def test_gradcam_leaves_a_view_that_is_turned_to_another_patient_and_comes_back(localizer):
    second, first = (add_study({"t1ce": IMAGE}, patient)["t1ce"] for patient in ("P2", "P1"))
    add_run(localizer)
    gradcam = overlay()
    views.show_image(second)
    settle()
    assert gradcam is not None and overlay() is None
    click(localizer.review.ui.nextButton)
    assert views.is_shown(first) and overlay() is gradcam


def test_the_3d_view_is_centered_and_shows_the_brain_and_the_box(desktop, localizer):
    far = lesion_image(affine_of(offset=(300, -200, 400)))
    add_study({"t1ce": far})
    with closing(ThreeDView(desktop.standalone)) as view:
        run = add_run(localizer, far)
        views.set_visible(run.findings[0].path, False)
        assert view.picture()[140:160, 140:160].any(axis=2).all()
        assert np.allclose(
            samples.world_bounds(run.brain).mean(axis=0), far.grid.box(far.grid.bounds).center_ras_mm, atol=1
        )
        views.set_visible(run.brain, False)
        assert pixels_of(YELLOW, view.picture()) > 20


def test_find_then_outline_gives_the_command_lines_volumes_and_colors(localizer, slab, save_case, tmp_path):
    add_study(slab[0])
    expected = jobs.segment(save_case(tmp_path / "P1", slab[0]))
    localizer.logic.localize().wait()
    click(localizer.outline.ui.outlineButton)
    finish(localizer)
    assert localizer.logic.currentOutline.record["volumes_ml"] == pytest.approx(expected.volumes_ml)
    assert rows(localizer.outline.ui.volumesTable)[0][0] == "Non-enhancing core"
    legend = dict(re.findall(r'color="#(\w+)">\S+ ([^<]+)', localizer.outline.ui.legendLabel.text))
    assert legend[bytes(part_named("enhancing").color).hex()] == "Enhancing tumor" and len(legend) == 3

    # A box of the user's limits its own lesion, and not another finding's.
    far = localizer.logic.finding.box.center_ras_mm * (-1, 1, 1)
    localizer.logic.addFinding(samples.add_roi(Box.aligned(far, (8, 8, 8))))
    found, drawn = (one["volumes_ml"]["whole"] for one in localizer.logic.outline().wait().record["lesions"])
    assert found == pytest.approx(expected.volumes_ml["whole"], rel=0.005) and drawn < 1
    localizer.logic.setStatus("rejected")
    localizer.logic.resize((10, 10, 10), localizer.logic.findings[0])
    assert 0.5 < localizer.logic.outline().wait().record["volumes_ml"]["whole"] < 1.8


def test_no_selector_offers_what_is_for_display_only(localizer):
    add_study({"t1ce": IMAGE})
    add_run(localizer)
    add_outline(localizer)
    offered = {node.GetName() for selector in localizer.selectors for node in selector.nodes()}
    assert offered == {"P1_t1ce", "BrainRL run finding 1", "BrainRL run finding 2", "BrainRL outline"}


def test_the_learning_curve_stays_within_its_axes(scene):
    curves = LearningCurves(scene)
    for step, loss in ((10, 1.0), (20, 0.9), (500, 0.1), (600, float("nan"))):
        curves.add(Update("fitting", step, 1000, {"loss": loss}))
    (first, last), (lowest, highest) = drawn_range(curves.draw())
    assert first < 10 and 600 < last < 700 and 0 < lowest < 0.1 and 1 < highest < 1.1


def test_an_error_stands_out(localizer):
    click(localizer.ui.findButton)
    label = ImageQt.fromqpixmap(localizer.status.ui.messageLabel.native.grab()).convert("RGB")
    assert "No image is chosen" in message(localizer) and pixels_of((224, 49, 49), label) > 30


def test_a_closed_dicom_database_is_not_asked(localizer, monkeypatch):
    monkeypatch.setattr(slicer.dicomDatabase, "isOpen", False)
    image = file_as_dicom(add_image("5: AX FLAIR", IMAGE))
    image.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    settle()
    assert localizer.logic.volumes == {"flair": image}  # And the `scene` fixture finds no logged error.


def test_a_reloaded_panel_shows_the_study_and_jobs_may_outlive_it(desktop, open_panel):
    image = add_study({"t1ce": IMAGE})["t1ce"]
    panel = desktop.reload(desktop.open("BrainRLLocalizer"))
    assert panel.study.ui.t1ceSelector.currentNode() is image
    job = panel.logic.submit("signal:pause")
    settle()
    desktop.unload(panel)
    panel.logic.workers.stop()
    assert job.done
