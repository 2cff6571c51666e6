"""BrainRLLocalizer's buttons, with the real worker and the shipped models."""

import json
import logging

import numpy as np
import pytest
import slicer
from numpy.testing import assert_allclose
from slicer_support import samples
from slicer_support.application import load_case
from slicer_support.driving import (
    choose,
    click,
    click_row,
    crosshair_ras_mm,
    finish,
    items,
    message,
    pick,
    rows,
    settle,
    shown_chart,
)
from slicer_support.samples import add_labels, add_roi, add_study, affine_of, world_bounds

from brainrl.errors import Cancelled, InputError
from brainrl.imaging.formats.io import read_volume
from brainrl.imaging.geometry import Box, Volume, as_slices, bounds_iou, mask_bounds
from brainrl.imaging.synthetic.phantom import DEMO_LESION
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import read_mask
from brainrl.scene.tables import read_table

LESION = samples.bounds_around(DEMO_LESION)


def dice(first, second):
    return 2 * np.sum((first > 0) & (second > 0)) / (np.count_nonzero(first) + np.count_nonzero(second))


def test_find_then_score_then_search_from_a_point(localizer, slab, reopen, tmp_path):
    add_study(slab[0])
    logic, evaluation, start = localizer.logic, localizer.evaluation.ui, localizer.start.ui
    click(localizer.ui.findButton)
    assert localizer.status.ui.progressRow.visible
    finish(localizer)
    assert not localizer.status.ui.progressRow.visible and message(localizer) == ""
    assert rows(localizer.review.ui.findingsTable)[0][:2] == ["1", "left"]
    assert bounds_iou(world_bounds(logic.finding.roi), LESION) > 0.5

    click(evaluation.scoreButton)
    assert "No reference is chosen" in message(localizer)
    unseen = Box.aligned((30, -40, 20), (10, 10, 10))
    for box in (unseen, DEMO_LESION):
        evaluation.referenceBoxes.native.check(add_roi(box))
    logic.resize((3, 3, 3))  # Scores are the agent's, whatever the user made of its box.
    click(evaluation.scoreButton)
    finish(localizer)
    reopen()
    outcomes = [row[:3] for row in rows(evaluation.outcomesTable)]
    missed = outcomes.index(["Your lesion 2", "missed", "right"])
    assert missed < outcomes.index(["Finding 1", "true", "left"])
    metrics = rows(evaluation.metricsTable)
    assert ["Autonomous", "Recall", "0.50"] in metrics
    assert ["Oracle-conditioned", "AP at IoU 0.5"] in [row[:2] for row in metrics]
    click_row(evaluation.outcomesTable, missed)
    assert_allclose(crosshair_ras_mm(), unseen.center_ras_mm, atol=0.01)

    pick(evaluation.referenceSelector, add_labels(slab[1]))
    assert rows(evaluation.outcomesTable) == [] and not evaluation.referenceBoxes.checkedNodes()
    click(localizer.replay.ui.overlapButton)
    finish(localizer)
    trace = read_table(shown_chart().GetNthPlotSeriesNode(0).GetTableNode())
    steps = logic.replay.browser.GetNumberOfItems()
    assert np.isfinite(trace["reward"]).sum() == steps and trace["IoU"][steps - 1] > 0.5

    click(start.pointButton)
    start.startSelector.currentNode().AddControlPoint(*DEMO_LESION.center_ras_mm + 3)
    choose(start.planeCombo, 1)
    click(start.searchButton)
    finish(localizer)
    assert rows(localizer.review.ui.findingsTable)[-1][4] == "your start"
    assert logic.finding.box.size_mm[2] == 1 and logic.run.findings[0].edited
    assert_allclose(logic.finding.box.center_ras_mm[2], DEMO_LESION.center_ras_mm[2] + 3, atol=0.6)
    for finding in logic.findings:
        logic.setStatus("accepted", finding)
    with pytest.raises(InputError, match="covers one slice"):
        logic.exportFindings(tmp_path)


def test_the_logic_finds_the_lesion_in_a_flipped_oblique_study_under_a_transform(open_panel, slab):
    from BrainRLLocalizer import BrainRLLocalizerLogic

    tilt, parent = affine_of((8, 0, -10)), affine_of((0, 0, 150), offset=(70, -30, 12))
    nodes = {}
    for name, volume in slab[0].items():
        flip = affine_of(scale=(-1, 1, 1), offset=(volume.array.shape[0] - 1, 0, 0))
        affine = np.linalg.inv(parent) @ tilt @ volume.affine @ flip
        nodes[name] = samples.add_image(f"series {len(nodes)}", Volume(volume.array[::-1], affine))
        samples.put_under(nodes[name], parent)
    run = BrainRLLocalizerLogic().localize(nodes).wait()
    center = world_bounds(run.findings[0].roi).mean(axis=0)
    assert np.linalg.norm(center - tilt[:3, :3] @ DEMO_LESION.center_ras_mm) < 6
    assert run.side(run.findings[0].box) == "left"


def test_a_real_study_is_found_outlined_scored_and_reopened(real_data, localizer, scene, reopen):
    folder, logic = real_data / "original/BraTS19_2013_3_1", localizer.logic
    reference, truth = load_case(folder), read_volume(next(folder.glob("*_seg.nii*")))
    logic.localize().wait()
    assert len(logic.volumes) == 4
    logic.outline().wait()
    assert ("finding", "true") in [
        (one["kind"], one["verdict"]) for one in logic.score(reference).wait().outcomes
    ]
    reopen()
    tumor = samples.bounds_around(truth.grid.box(mask_bounds(truth.array > 0)))
    assert bounds_iou(world_bounds(logic.finding.roi), tumor) > 0.5
    assert dice(read_mask(logic.currentOutline.segmentation, logic.volumes["t1ce"]).array, truth.array) > 0.75


def test_outlining_a_box_refining_a_mask_and_replaying(desktop, localizer, slab, reopen):
    image, truth = add_study(slab[0])["t1ce"], slab[1]
    ui, player, logic = localizer.outline.ui, localizer.outline.player.ui, localizer.logic
    click(ui.drawButton)
    click(ui.outlineBoxButton)
    assert "the box is empty" in message(localizer)
    pick(ui.boxSelector, add_roi(Box.aligned((900, 0, 0), (10, 10, 10))))
    click(ui.outlineBoxButton)
    finish(localizer)
    assert "outside" in message(localizer) and logic.outlines == []

    click(ui.outlineButton)
    finish(localizer)
    assert dice(read_mask(logic.currentOutline.segmentation, image).array, truth.array) > 0.8
    assert float(dict(rows(ui.volumesTable))["Whole tumor"]) == pytest.approx(
        8e-3 * (truth.array > 0).sum(), rel=0.3
    )

    click(ui.paintButton)
    rough, painted = desktop.editing["segmentation"], np.zeros(truth.array.shape, np.uint8)
    assert (desktop.editing["module"], desktop.editing["source"]) == ("SegmentEditor", image)
    painted[as_slices(mask_bounds(truth.array > 0))] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted.T, rough, "tumor", image)
    click(ui.refineButton)
    finish(localizer)
    outline = logic.currentOutline
    assert dice(read_mask(outline.segmentation, image).array, truth.array) > dice(painted, truth.array)
    assert dice(read_mask(rough, image).array, painted) == 1

    outline.segmentation.GetSegmentation().GetSegment("edema").SetName("my edit")
    player.stepSlider.value = 0
    assert outline.replay.mask.GetDisplayVisibility() and not outline.segmentation.GetDisplayVisibility()
    click(ui.editButton)
    assert (
        desktop.editing["segmentation"] is outline.segmentation
        and outline.segmentation.GetDisplayVisibility()
    )
    reopen()
    assert logic.currentOutline.segmentation.GetSegmentation().GetSegment("edema").GetName() == "my edit"
    choose(ui.outlineCombo, 0)
    click(ui.removeOutlineButton)
    assert items(ui.outlineCombo) == ["BrainRL outline 2"]


def test_only_findings_that_are_not_rejected_are_outlined_as_resized(localizer, slab):
    image, logic = add_study(slab[0])["t1ce"], localizer.logic
    grid = slab[1].grid
    result = samples.localization_on(grid)
    result.findings[:] = [samples.finding_on(grid, mask_bounds(slab[1].array > 0))]
    logic.selectRun(RunNodes.add(logic.study(), result))
    logic.setStatus("rejected")
    with pytest.raises(InputError, match="No finding is left"):
        logic.outline()
    logic.setStatus("accepted")
    logic.resize(logic.finding.box.size_mm * (1, 1, 0.3))
    mask = read_mask(logic.outline().wait().segmentation, image)
    assert 0 < grid.box(mask_bounds(mask.array > 0)).size_mm[2] <= logic.finding.box.size_mm[2] + 4


def test_bad_input_gets_a_message_that_is_not_logged(localizer, scene, caplog):
    caplog.set_level(logging.DEBUG)
    click(localizer.ui.findButton)
    assert "No image is chosen" in message(localizer)
    photo = scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode", "Doe^Jane photo")
    slicer.util.updateVolumeFromArray(photo, np.ones((4, 4, 4, 3), np.uint8))
    localizer.logic.setVolumes({"t1": photo})
    click(localizer.ui.findButton)
    assert "Doe^Jane photo: a color (RGB)" in message(localizer)
    add_study({"flair": Volume(np.zeros((9, 9, 9), np.int16), np.eye(4))})
    click(localizer.ui.findButton)
    finish(localizer)
    assert message(localizer) == "the flair image: the image is empty"
    assert RunNodes.all(scene) == [] and "Doe" not in caplog.text


@pytest.mark.parametrize("interruption", ["cancel", "close", "delete"])
def test_an_interrupted_search_says_so_and_adds_nothing(localizer, scene, slab, interruption):
    nodes = add_study({"flair": slab[0]["flair"]})
    job = localizer.logic.localize()
    settle(lambda: job.update)
    {
        "cancel": lambda: click(localizer.status.ui.cancelButton),
        "close": scene.Clear,
        "delete": lambda: scene.RemoveNode(nodes["flair"]),
    }[interruption]()
    with pytest.raises((Cancelled, InputError)):
        job.wait()
    expected = {"cancel": "Cancelled", "close": "scene was closed", "delete": "deleted during the job"}
    assert expected[interruption] in message(localizer) and RunNodes.all(scene) == []


def test_reviewed_studies_train_a_new_model_while_review_goes_on(localizer, slab, scene, tmp_path):
    cases, training, logic = localizer.cases.ui, localizer.cases.training, localizer.logic
    data, out, grid = tmp_path / "cases", tmp_path / "my model", slab[1].grid
    add_study({"flair": slab[0]["flair"]}, "Doe1")
    result = samples.localization_on(grid)
    result.findings[0] = samples.finding_on(grid, mask_bounds(slab[1].array > 0))
    logic.selectRun(RunNodes.add(logic.study(), result))
    cases.dataPath.currentPath = str(data)
    click(cases.exportBoxesButton)
    assert "Accept or reject" in message(localizer)
    logic.setStatus("accepted")
    logic.resize((41, 51, 39))
    click(cases.exportBoxesButton)
    finish(localizer)
    (boxes,) = data.glob("*/*_boxes.json")
    assert [one["size_mm"] for one in json.loads(boxes.read_text())] == [[41, 51, 39]]
    click(cases.exportBoxesButton)
    assert "already there" in message(localizer)

    add_study({"t2": slab[0]["t2"]}, "Doe2")
    click(cases.exportMaskButton)
    assert "no outline yet" in message(localizer)
    logic.exportMask(data, add_labels(slab[1])).wait()
    assert len(list(data.glob("*/*_seg.nii.gz"))) == 1 and not list(data.rglob("*Doe*"))

    click(training.ui.trainButton)
    assert "Choose a folder for the new model" in message(training)
    training.ui.outPath.currentPath = str(out)
    click(training.ui.trainButton)
    assert logic.workers.training.pid != logic.workers.review.pid
    assert logic.submit("list_models").wait() and logic.workers.training.jobs
    click(training.status.ui.cancelButton)
    settle(lambda: not logic.workers.training.jobs)
    assert message(training) == "Cancelled." and logic.workers.training.pid is None

    job = logic.train(data, out, steps_scale=0.002)
    settle(lambda: logic.curves.curves)
    job.cancel()
    settle(lambda: job.done)
    first_points = read_table(logic.curves.draw().GetNthPlotSeriesNode(0).GetTableNode())
    job = logic.train(data, out, steps_scale=0.002)
    scene.Clear()
    settle(lambda: job.done)
    assert job.error is None and "finished" in message(training)
    choose(training.ui.curveCombo, 0)
    click(training.ui.curveButton)
    series = shown_chart().GetNthPlotSeriesNode(0)
    assert (
        read_table(series.GetTableNode())[series.GetYColumnName()][0]
        == first_points[series.GetYColumnName()][0]
    )

    assert items(localizer.model.ui.modelCombo)[-1].startswith("my model")
    choose(localizer.model.ui.modelCombo, localizer.model.ui.modelCombo.count - 1)
    add_study({"flair": slab[0]["flair"]})
    assert logic.localize().wait().record["models"]["localizer"]["name"] == "my model"
