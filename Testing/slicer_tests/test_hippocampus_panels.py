"""The hippocampus in BrainRLLocalizer and dementia in BrainRLClassifier, on the template's T1."""

import numpy as np
import pytest
import slicer
from bilateral.heads import CENTERS, SLICE_CENTERS, head, labelled_slice
from numpy.testing import assert_allclose, assert_array_equal
from slicer_support import samples
from slicer_support.driving import (
    choose,
    click,
    click_row,
    finish,
    items,
    message,
    overlay,
    pick,
    rows,
    settle,
    shown_chart,
)
from slicer_support.samples import add_roi, add_segments, add_study, affine_of, world_bounds

from brainrl.errors import InputError
from brainrl.imaging.formats.io import read_volume as read_file
from brainrl.imaging.geometry import Box, Volume, mask_bounds, transform_points
from brainrl.imaging.resample import resample
from brainrl.scene.bundle import write_bundle
from brainrl.scene.dementia import DementiaEstimate
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import read_named
from brainrl.scene.tables import read_table
from brainrl.scene.volumes import read_volume

IMAGE, LABELS = labelled_slice(0)
TURN = affine_of((12, -6, 8), offset=(30, -20, 10))


def mirrored(volume):
    """The same image, stored from right to left."""
    flip = affine_of(scale=(-1, 1, 1), offset=(len(volume.array) - 1, 0, 0))
    return Volume(volume.array[::-1], volume.affine @ flip)


def segment_centers(outline):
    labels, names = read_named(outline.segmentation, outline.volumes["t1"])
    return {name: labels.grid.box(mask_bounds(labels.array == n)).center_ras_mm for n, name in names.items()}


def coronal_view(scene):
    layers = scene.GetSingletonNode("Green", "vtkMRMLSliceCompositeNode")
    placement = slicer.util.arrayFromVTKMatrix(
        scene.GetSingletonNode("Green", "vtkMRMLSliceNode").GetSliceToRAS()
    )
    return scene.GetNodeByID(layers.GetBackgroundVolumeID()), placement


def test_a_slice_is_searched_replayed_outlined_and_scored(localizer, scene, reopen):
    logic, evaluation, outlining = localizer.logic, localizer.evaluation.ui, localizer.outline.ui
    add_study({"flair": IMAGE})
    choose(localizer.ui.targetCombo, 1)
    click(localizer.ui.findButton)
    assert "needs a T1 without contrast. Choose it under Study" in message(localizer)
    image = add_study({"t1": mirrored(IMAGE)})["t1"]
    click(localizer.ui.findButton)
    finish(localizer)
    sides = [row[1] for row in rows(localizer.review.ui.findingsTable)]
    assert sorted(sides) == ["left", "right"] and message(localizer) == ""
    for row, side in enumerate(sides):
        click_row(localizer.review.ui.findingsTable, row)
        assert_allclose(logic.finding.box.center_ras_mm, SLICE_CENTERS[f"{side} hippocampus"], atol=5)
        logic.goToStep(0)
        first = world_bounds(overlay())
        logic.goToStep(99)
        last = world_bounds(overlay())
        assert overlay() is logic.replay.gradcam and slicer.util.arrayFromVolume(overlay()).max() > 0.5
        assert np.ptp(first[:, 2]) > np.ptp(last[:, 2]) and (last[:, 0] > 0).all() == (side == "right")

    click(outlining.outlineButton)
    finish(localizer)
    direct = logic.submit("segment_hippocampus", study={"t1": IMAGE}).wait()
    reopen()
    areas = {name.lower(): float(area) for name, area in rows(outlining.volumesTable)}
    assert areas == direct.areas_mm2 and f"{direct.asymmetry:+.1%}" in outlining.notesLabel.text
    for name, center in segment_centers(logic.currentOutline).items():
        assert_allclose(center, SLICE_CENTERS[name.lower()], atol=5)
    assert "^Right~" in logic.currentOutline.segmentation.GetSegmentation().GetNthSegment(1).GetTerminology()

    image = logic.volumes["t1"]
    truth = resample(direct.labels, read_volume(image).grid, nearest=True).array
    away = np.roll(truth == 1, -30, axis=2)
    painted = {"Hippocampus R": truth == 2, "Thalamus": np.roll(away, -15, axis=2), "hippocampus_left": away}
    pick(evaluation.referenceSelector, add_segments(image, painted))
    click(evaluation.scoreButton)
    finish(localizer)
    outcomes = sorted(row[1:3] for row in rows(evaluation.outcomesTable))
    assert outcomes == [["false", "left"], ["missed", "left"], ["true", "right"]]
    metrics = {(method, name): value for method, name, value in rows(evaluation.metricsTable)}
    assert (metrics["Agent", "Dice, right"], metrics["Agent", "IoU, left"]) == ("1.00", "0.00")
    assert ("Mean box", "IoU, right") in metrics
    click_row(localizer.review.ui.findingsTable, sides.index("right"))
    click(localizer.replay.ui.overlapButton)
    finish(localizer)
    iou = read_table(shown_chart().GetNthPlotSeriesNode(0).GetTableNode())["IoU"]
    assert iou[0] < 0.1 and f"{iou[-1]:.2f}" == metrics["Agent", "IoU, right"]

    choose(localizer.ui.targetCombo, 0)
    assert rows(localizer.review.ui.findingsTable) == [] and logic.currentOutline is None
    choose(localizer.review.ui.runCombo, 0)
    assert localizer.ui.targetCombo.currentIndex == 1 and logic.currentOutline


def test_the_reviewers_boxes_and_references_keep_their_sides(localizer, tmp_path):
    logic, image = localizer.logic, add_study({"t1": IMAGE})["t1"]
    logic.localize(target="hippocampus").wait()
    left, right = sorted(logic.findings, key=lambda finding: finding.label)
    logic.setStatus("rejected", left)
    assert list(logic.outline().wait().record["areas_mm2"]) == ["right hippocampus"]
    assert read_named(logic.currentOutline.segmentation, image)[0].array[:98].max() == 0
    with pytest.raises(InputError, match="no left hippocampus"):
        logic.exportMask(tmp_path, logic.currentOutline.segmentation).wait()
    assert logic.addFinding(add_roi(left.box)).label == "left hippocampus"
    with pytest.raises(InputError, match="not on one side"):
        logic.addFinding(add_roi(Box.aligned((0, -15, -19), (80, 1, 20))))
    with pytest.raises(InputError, match="same side"):
        logic.outlineBoxes([right.roi, add_roi(right.box)]).wait()
    (started,) = logic.searchFrom(add_roi(Box.aligned((28, -15, -15), (40, 9, 40)))).wait()
    assert started.label == "right hippocampus"
    assert_allclose(started.box.center_ras_mm, right.box.center_ras_mm, atol=3)

    outcomes = (
        logic.score([add_roi(Box.aligned(right.box.center_ras_mm, right.box.size_mm + 1))]).wait().outcomes
    )
    assert sorted((one["side"], one["verdict"]) for one in outcomes) == [
        ("left", "ignored"),
        ("right", "true"),
    ]
    for names, cause in ((("left", "right"), "other side"), (("Hippocampus", "right"), "tells no side")):
        with pytest.raises(InputError, match=cause):
            logic.score(
                add_segments(image, dict(zip(names, (LABELS.array == 2, LABELS.array == 1), strict=True)))
            ).wait()


def test_outlined_slices_train_and_evaluate_a_hippocampus_model(localizer, warm_training, tmp_path):
    logic, data = localizer.logic, tmp_path / "cases"
    logic.setTarget("hippocampus")
    for seed in range(2):
        image = add_study({"t1": labelled_slice(seed)[0]}, f"P{seed}")["t1"]
        painted = {"Right hippocampus": LABELS.array == 2, "Left hippocampus": LABELS.array == 1}
        folder = logic.exportMask(data, add_segments(image, painted)).wait()
    assert_array_equal(read_file(next(folder.glob("*_seg.nii.gz"))).array, LABELS.array)
    assert "hippocampus-2d" in items(localizer.cases.training.ui.presetCombo)
    logic.train(data, tmp_path / "mine", "hippocampus-2d", steps_scale=0.002).wait()
    choose(localizer.model.ui.modelCombo, localizer.model.ui.modelCombo.count - 1)
    assert logic.localize().wait().findings[0].box.size_mm.tolist() == [50, 1, 65]
    assert logic.evaluate(data, tmp_path / "scores").wait()["model"]["name"] == "mine"


def test_a_turned_volume_gives_both_hippocampi_and_its_own_slice(open_panel, scene, reopen):
    coarse = Volume(head().array[::2, ::2, ::2], head().affine @ np.diag([2, 2, 2, 1]))
    samples.put_under(add_study({"t1": mirrored(coarse)})["t1"], TURN)
    localizer, classifier = open_panel("BrainRLLocalizer"), open_panel("BrainRLClassifier")
    localizer.logic.setTarget("hippocampus")
    outline = localizer.logic.outline().wait()
    for name, center in segment_centers(outline).items():
        assert_allclose(center, transform_points(TURN, CENTERS[name.lower()]), atol=6)
    assert [name for name, _ in rows(localizer.outline.ui.volumesTable)] == [
        "Left hippocampus",
        "Right hippocampus",
    ]
    classifier.logic.fillVolumes()
    assert classifier.logic.mask is None  # A hippocampus is no tumor.

    classifier.logic.classify("dementia", age=75).wait()
    reopen()
    estimate = classifier.logic.estimate
    shown, placement = coronal_view(scene)
    assert shown is estimate.image and overlay() is estimate.gradcam
    assert_allclose(placement[:3, :3], TURN[:3, :3] @ [[-1, 0, 0], [0, 0, 1], [0, 1, 0]], atol=0.06)
    assert abs(read_volume(shown).grid.to_ijk(placement[:3, 3])[1]) < 0.1
    for crop in estimate.crops:
        center = SLICE_CENTERS[" ".join(crop.GetName().split()[-3:-1])]
        assert_allclose(world_bounds(crop).mean(axis=0), transform_points(TURN, center), atol=5)

    other = add_study({"t1": coarse}, "P2")["t1"]
    settle()
    shown, placement = coronal_view(scene)
    assert shown is other and overlay() is None and not estimate.crops[0].GetDisplayVisibility()
    assert_allclose(placement[:3, 2], (0, 1, 0))


def test_dementia_from_a_slice(desktop, open_panel, tmp_path):
    classifier = open_panel("BrainRLClassifier")
    case, result, logic = classifier.case.ui, classifier.result.ui, classifier.logic
    shrunken = labelled_slice(0, atrophy=1)[0]
    add_study({"t1": shrunken})
    choose(case.taskCombo, 2)
    case.ageSpin.value = 41
    click(case.classifyButton)
    finish(classifier)
    assert message(classifier).startswith("age 41: this dementia model has never seen anyone under 60")
    case.ageSpin.value = 75
    click(case.classifyButton)
    finish(classifier)
    direct = logic.submit("classify_dementia", study={"t1": shrunken}, age=75).wait()
    assert logic.estimate.record["probabilities"] == pytest.approx(direct.probabilities)
    assert (
        result.headlineLabel.text == "Most likely: dementia" and "P1_t1, age 75" in result.accuracyLabel.text
    )
    assert not (result.shapBox.visible or case.maskRow.visible)
    assert_allclose(read_volume(overlay()).array, direct.gradcam.array, atol=1e-5)
    click(result.gradcamCheck)
    click(result.sliceButton)
    assert overlay() is None and all(crop.GetDisplayVisibility() for crop in logic.estimate.crops)
    desktop.browsed = str(tmp_path)
    click(result.estimateReportButton)
    finish(classifier)
    page = (tmp_path / "BrainRL-report-1.html").read_text()
    assert f"{direct.probabilities['dementia']:.2f}" in page and "image/png" in page and "P1_t1" not in page


def test_dementia_is_trained_from_a_folder(open_panel, warm_training, tmp_path, save_case):
    classifier, table = open_panel("BrainRLClassifier"), ["case,diagnosis,age"]
    for number in range(8):
        save_case(tmp_path / "people" / f"p{number}", {"t1": labelled_slice(number, 0.8 * (number % 2))[0]})
        table.append(f"p{number},{('control', 'dementia')[number % 2]},75")
    (tmp_path / "labels.csv").write_text("\n".join(table))
    (tmp_path / "quick.toml").write_text("folds = 2\nrepeats = 1\nepochs = 4")
    classifier.logic.setTask("dementia")
    finish(classifier)  # The shared worker may still be preloading.
    job = classifier.logic.train(
        tmp_path / "people", tmp_path / "mine", tmp_path / "quick.toml", tmp_path / "labels.csv"
    )
    assert job.wait()["patients"] == {"control": 4, "dementia": 4}
    assert items(classifier.case.model.ui.modelCombo)[-1].startswith("mine")


def test_bundles_of_the_hippocampus_and_of_dementia_open(localizer, scene, tmp_path):
    study = {"t1": mirrored(IMAGE)}
    localizer.logic.submit("segment_hippocampus", study=study, out=tmp_path, scene=True).wait()
    write_bundle(
        tmp_path / "dementia.mrb",
        study,
        localizer.logic.submit("classify_dementia", study=study, age=70).wait(),
    )
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    (run,), (outline,) = RunNodes.all(scene), OutlineNodes.all(scene)
    assert (run.target.name, outline.target.name) == ("hippocampus", "hippocampus")
    centers = segment_centers(outline)
    assert centers["Left hippocampus"][0] < 0 < centers["Right hippocampus"][0]
    settle()
    assert localizer.ui.targetCombo.currentIndex == 1 and len(rows(localizer.review.ui.findingsTable)) == 2
    scene.Clear()
    assert scene.ReadFromMRB(str(tmp_path / "dementia.mrb"), False)
    (estimate,) = DementiaEstimate.all(scene)
    assert coronal_view(scene)[0] is estimate.image and len(estimate.crops) == 2
