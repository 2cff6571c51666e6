import tempfile
from pathlib import Path

import numpy as np
import pytest
import slicer
from numpy.testing import assert_allclose, assert_array_equal
from slicer_support import samples
from slicer_support.rendering import SliceView
from slicer_support.samples import LESION, add_image, affine_of, bounds_around, lesion_image, world_bounds

from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume, mask_bounds
from brainrl.scene import views
from brainrl.scene.bundle import write_bundle
from brainrl.scene.dementia import DementiaEstimate
from brainrl.scene.nodes import remove_with_folder
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.replay import ReplayNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import read_mask
from brainrl.scene.studies import StudyNodes, guess_volumes
from brainrl.scene.tables import read_table
from brainrl.scene.volumes import read_volume

PLACEMENTS = {
    "plain": (affine_of(), None),
    "flipped": (affine_of(scale=(-1, 1.5, 2), offset=(30, -20, 5)), None),
    "oblique": (affine_of((12, -10, -33), (1, 1, 3), (5, 6, 7)), None),
    "turned by a parent": (affine_of((10, 0, 0)), affine_of((0, 25, 180), offset=(40, -9, 3))),
    "mirrored and scaled by a parent": (affine_of(), affine_of(scale=(-1.5, 1, 2))),
}


def place(name):
    affine, parent = PLACEMENTS[name]
    image = add_image("t1ce", lesion_image(affine))
    if parent is not None:
        samples.put_under(image, parent)
    return StudyNodes.of({"t1ce": image}), lesion_image(affine if parent is None else parent @ affine).grid


def bright_box(volume):
    return volume.grid.box(mask_bounds(volume.array > 500))


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_every_node_lies_on_the_lesion_before_and_after_saving(scene, reopen, placement):
    study, grid = place(placement)
    assert study.read()["t1ce"].grid.matches(grid)
    result = samples.localization_on(grid)
    ReplayNodes.of(RunNodes.add(study, result).findings[0])
    OutlineNodes.add(study, samples.segmentation_on(grid))
    lesion, steps = bounds_around(grid.box(LESION)), result.findings[0].trajectory
    for _ in range(2):
        (run,), (outline,) = RunNodes.all(scene), OutlineNodes.all(scene)
        finding, image = run.findings[0], run.volumes["t1ce"]
        assert_allclose(bounds_around(bright_box(read_volume(image))), lesion, atol=0.01)
        assert_allclose(world_bounds(finding.roi), lesion, atol=0.01)
        assert_allclose(bounds_around(finding.box), lesion, atol=0.01)
        assert_allclose(world_bounds(run.gradcam).mean(axis=0), lesion.mean(axis=0), atol=0.01)
        path = slicer.util.arrayFromMarkupsControlPoints(finding.path, world=True)
        assert_allclose(path, [step.box.center_ras_mm for step in steps], atol=0.01)
        assert run.side(finding.box) == result.side(result.findings[0].box) != "midline"
        assert not finding.edited and run.record["warnings"] == result.warnings
        replay = ReplayNodes.find(finding)
        for number, step in enumerate(steps):
            replay.go_to(number)
            assert_allclose(world_bounds(replay.box), bounds_around(step.box), atol=0.01)
            assert_allclose(world_bounds(replay.gradcam), bounds_around(step.box), atol=0.01)
            assert_allclose(slicer.util.arrayFromVolume(replay.gradcam), step.gradcam.array.max())
            q_values = read_table(scene.GetFirstNodeByName(f"{finding.roi.GetName()} step Q-values"))
            assert q_values == {"action": samples.ACTIONS, "Q-value": step.q_values.tolist()}
        for step, labels in enumerate([{0, 2}, {0, 1, 2, 3}]):
            outline.replay.go_to(step)
            assert set(np.unique(read_mask(outline.replay.mask, image).array)) == labels
        mask = read_mask(outline.segmentation, image)
        assert_array_equal(mask.array > 0, read_volume(image).array > 500)
        assert np.bincount(mask.array.ravel())[1:].tolist() == [8, 528, 40]
        reopen()


def test_results_move_with_the_transform_of_their_image(scene):
    study, grid = place("turned by a parent")
    run = RunNodes.add(study, samples.localization_on(grid))
    side = run.side(run.findings[0].box)
    study.frame.parent.SetMatrixTransformToParent(
        slicer.util.vtkMatrixFromArray(affine_of(offset=(200, 0, 0)))
    )
    lesion = bright_box(study.read()["t1ce"])
    assert_allclose(world_bounds(run.findings[0].roi), bounds_around(lesion), atol=0.01)
    assert (side, run.side(run.findings[0].box)) == ("right", "left")


def test_a_warped_image_is_searched_where_it_is_shown(scene):
    image = add_image("t1ce", lesion_image(affine_of()))
    samples.put_under_warp(image, np.array([7, -3, 2]))
    study, expected = StudyNodes.of({"t1ce": image}), lesion_image(affine_of(offset=(7, -3, 2))).grid
    assert_allclose(
        bright_box(study.read()["t1ce"]).center_ras_mm, expected.box(LESION).center_ras_mm, atol=0.6
    )
    finding = RunNodes.add(study, samples.localization_on(expected)).findings[0]
    assert_allclose(world_bounds(finding.roi), bounds_around(expected.box(LESION)), atol=0.01)
    mask = read_mask(OutlineNodes.add(study, samples.segmentation_on(expected)).segmentation, image)
    found = mask.grid.box(mask_bounds(mask.array > 0))
    assert_allclose(found.center_ras_mm, expected.box(LESION).center_ras_mm, atol=0.6)


def test_removing_results_leaves_no_node(scene):
    study, grid = place("plain")
    before = scene.GetNumberOfNodes(), scene.GetSubjectHierarchyNode().GetNumberOfItems()
    run, outline = (
        RunNodes.add(study, samples.localization_on(grid)),
        OutlineNodes.add(study, samples.segmentation_on(grid)),
    )
    ReplayNodes.of(run.findings[0]).set_overlap([0.1, 0.5, 1], [0, 1, 2])
    hierarchy = scene.GetSubjectHierarchyNode()
    assert hierarchy.GetNumberOfItemChildren(hierarchy.GetSceneItemID()) == 3  # The image and two folders.
    remove_with_folder(run.table)
    remove_with_folder(outline.segmentation)
    assert (scene.GetNumberOfNodes(), scene.GetSubjectHierarchyNode().GetNumberOfItems()) == before


def test_an_outline_has_standard_terminology_and_a_surface(scene):
    study, grid = place("oblique")
    node = OutlineNodes.add(study, samples.segmentation_on(grid)).segmentation
    assert "SCT^79654002^Edema" in node.GetSegmentation().GetSegment("edema").GetTerminology()
    assert node.GetClosedSurfaceInternalRepresentation("enhancing").GetNumberOfPoints() > 0
    assert node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole()) is study.reference


def test_a_users_segments_are_read_by_name_and_only_while_visible(scene):
    study, _ = place("flipped")
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.CreateDefaultDisplayNodes()
    for name, first, last in (
        ("Segment_1", 2, 5),
        ("Enhancing rim", 4, 6),
        ("my tumor", 5, 8),
        ("brain", 0, 30),
    ):
        array = np.zeros(samples.SHAPE, np.uint8)
        array[first:last, 5, 5] = 1
        segment = node.GetSegmentation().AddEmptySegment()  # As Segment Editor does.
        node.GetSegmentation().GetSegment(segment).SetName(name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(array.T, node, segment, study.reference)
    node.GetDisplayNode().SetSegmentVisibility(segment, False)
    assert read_mask(node, study.reference).array[:10, 5, 5].tolist() == [0, 0, 2, 2, 3, 3, 2, 2, 0, 0]


def test_a_label_file_loaded_as_a_segmentation_keeps_its_labels(scene, tmp_path):
    study, grid = place("flipped")
    labels = samples.segmentation_on(grid).labels
    labels.array[labels.array == 3] = 4
    write_volume(labels, tmp_path / "seg.nii.gz")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "seg.nii.gz"))
    assert_array_equal(read_mask(node, study.reference).array, np.minimum(labels.array, 3))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["P7_t1", "P7_t1ce", "P7_seg", "P7_flair"], {"t1": "P7_t1", "t1ce": "P7_t1ce", "flair": "P7_flair"}),
        (["P7_t1ce", "P7_t2", "P8_flair"], {"flair": "P8_flair"}),
        (["t1ce", "flair", "flair_1"], {"flair": "flair_1"}),
        (["MRHead", "Grad-CAM"], {}),
    ],
)
def test_sequences_are_guessed_within_the_last_study_only(scene, names, expected):
    for name in names:
        add_image(name, lesion_image(affine_of()))
    assert {role: node.GetName() for role, node in guess_volumes(scene).items()} == expected


def test_dicom_series_are_grouped_by_their_study(scene):
    hierarchy = scene.GetSubjectHierarchyNode()
    for names in (["3: AX T2", "9: AX T1 POST"], ["4: AX FLAIR", "12: AX T1 +C"]):
        item = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "MR BRAIN")
        for name in names:
            hierarchy.CreateItem(item, add_image(name, lesion_image(affine_of())))
    guess = {role: node.GetName() for role, node in guess_volumes(scene).items()}
    assert guess == {"flair": "4: AX FLAIR", "t1ce": "12: AX T1 +C"}


def test_a_small_lesion_stays_visible_and_the_overlay_is_clear_around_it(desktop, scene):
    array, small = np.full((60, 60, 60), 100, np.int16), np.array([(40, 28, 28), (45, 33, 33)])
    array[40:45, 28:33, 28:33], array[0, 0, 0] = 900, 0
    volume = Volume(array, np.eye(4))
    study = StudyNodes.of({"t1ce": add_image("t1ce", volume)})
    study.reference.GetDisplayNode().SetAutoWindowLevel(False)
    study.reference.GetDisplayNode().SetWindowLevelMinMax(0, 1000)
    view = SliceView(desktop.standalone, "Red", (500, 500))
    views.show_image(study.reference)
    view.node.SetFieldOfView(250, 250, 1)  # A whole head, so the lesion is 10 pixels wide.
    views.center_views(scene, volume.grid.box(small).center_ras_mm)
    plain = view.picture().astype(int)

    result = samples.localization_on(volume.grid)
    result.findings[:] = [samples.finding_on(volume.grid, small, margins=(30, 4, 2, 1, 0))]
    result.gradcam.array[:] = array > 500
    result.gradcam.array[20, 20, 30] = 1e-3
    run = RunNodes.add(study, result)
    views.set_visible(run.findings[0].path, True)
    views.show_overlay(scene, run.gradcam)
    marked = view.picture().astype(int)
    view.close()
    changed = np.argwhere((marked != plain).any(axis=2))
    assert len(changed) and np.abs(changed - 250).max() <= 8
    assert marked[247:253, 247:253].min() > 0.6 * plain[247:253, 247:253].max() > 100


def test_the_bundle_opens_whole_and_leaves_nothing_behind(scene, tmp_path, monkeypatch):
    temporary, out = tmp_path / "temporary", tmp_path / "out"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    volume = lesion_image(PLACEMENTS["oblique"][0])
    write_bundle(out / "scene.mrb", {"t1ce": volume}, samples.localization_on(volume.grid))
    write_bundle(out / "outline.mrb", {"t1ce": volume}, samples.segmentation_on(volume.grid))
    assert sorted(tmp_path.rglob("*")) == [out, out / "outline.mrb", out / "scene.mrb", temporary]
    assert scene.ReadFromMRB(str(out / "scene.mrb"), False) and scene.ReadFromMRB(
        str(out / "outline.mrb"), False
    )
    (run,), (outline,) = RunNodes.all(scene), OutlineNodes.all(scene)
    assert_allclose(world_bounds(run.findings[0].roi), bounds_around(volume.grid.box(LESION)), atol=0.01)
    assert ReplayNodes.find(run.findings[0]).browser.GetNumberOfItems() == 3
    assert_array_equal(read_mask(outline.segmentation, outline.volumes["t1ce"]).array > 0, volume.array > 500)


def test_a_scene_of_format_1_still_opens(scene):
    """Keep this file as it is, and add one for each new format."""
    assert scene.ReadFromMRB(str(Path(__file__).parents[1] / "released/format-1.mrb"), False)
    (run,), (outline,) = RunNodes.all(scene), OutlineNodes.all(scene)
    rows = [(row["side"], row["status"], row["edited"], row["confidence"]) for row in run.update_table()]
    assert rows == [("left", "accepted", "yes", 0.9), ("right", "unreviewed", "no", 0.2)]
    assert [step.action for step in run.findings[0].search().trajectory] == ["trim left", "stop", "stop"]
    assert ReplayNodes.of(run.findings[1]).gradcam and outline.record["volumes_ml"] == {"whole": 0.576}
    assert run.target.name == outline.target.name == "tumor"
    run.table.SetAttribute("BrainRL.Run", '{"format": 99}')
    with pytest.raises(InputError, match="newer BrainRL"):
        run.update_table()


def test_a_scene_of_format_2_still_opens(scene):
    assert scene.ReadFromMRB(str(Path(__file__).parents[1] / "released/format-2.mrb"), False)
    (run,), (outline,), (estimate,) = (
        RunNodes.all(scene),
        OutlineNodes.all(scene),
        DementiaEstimate.all(scene),
    )
    assert sorted(row["side"] for row in run.update_table()) == ["left", "right"]
    assert (run.target.name, run.record["note"], run.findings[0].status) == (
        "hippocampus",
        "a note",
        "accepted",
    )
    assert list(outline.record["areas_mm2"]) == ["left hippocampus", "right hippocampus"]
    assert len(estimate.as_prediction().crops) == 2
