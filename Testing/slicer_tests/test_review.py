"""The Review tab, on findings made by hand."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk
from numpy.testing import assert_allclose
from slicer_support import samples
from slicer_support.driving import (
    choose,
    click,
    click_row,
    crosshair_ras_mm,
    drawn_range,
    items,
    message,
    overlay,
    pick,
    press,
    rows,
    settle,
    shown_chart,
)
from slicer_support.samples import LESION, add_study, affine_of, lesion_image

from brainrl.imaging.geometry import Volume
from brainrl.scene.bundle import write_bundle
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.tables import read_table

IMAGE = lesion_image(affine_of(offset=(-20, -24, -18)))
CENTER = IMAGE.grid.box(LESION).center_ras_mm


def add_run(panel):
    run = RunNodes.add(panel.logic.study(), samples.localization_on(IMAGE.grid))
    panel.logic.selectRun(run)
    settle()
    return run


@pytest.fixture
def run(localizer):
    add_study({"t1ce": IMAGE, "flair": IMAGE})
    return add_run(localizer)


def test_selectors_follow_what_is_loaded_but_keep_the_users_choice(localizer):
    ui, first = localizer.study.ui, add_study({"t1ce": IMAGE, "t2": IMAGE})
    settle()
    assert (ui.t1ceSelector.currentNode(), ui.flairSelector.currentNode()) == (first["t1ce"], None)
    pick(ui.t2Selector, None)
    flair = add_study({"flair": IMAGE})
    settle()
    assert localizer.logic.volumes == {"t1ce": first["t1ce"], **flair}
    click(ui.fillButton)
    assert ui.t2Selector.currentNode() is first["t2"]
    second = add_study({"flair": IMAGE}, "P2")
    settle()
    assert localizer.logic.volumes == second and ui.t1ceSelector.currentNode() is None


def test_the_slider_lists_findings_and_a_click_centers_the_views(localizer, run):
    ui, (strong, weak) = localizer.review.ui, run.findings
    assert rows(ui.findingsTable) == [["1", "left", "8 x 12 x 6", "0.90", ""]]
    assert "Below the confidence threshold: 1" in ui.notesLabel.text and not weak.roi.GetDisplayVisibility()
    assert_allclose(crosshair_ras_mm(), CENTER)
    ui.confidenceSlider.value = 10
    click_row(ui.findingsTable, 1)
    assert rows(ui.findingsTable)[1] == ["2", "right", "5 x 5 x 5", "0.20", ""]
    assert_allclose(crosshair_ras_mm(), weak.box.center_ras_mm)
    assert weak.path.GetDisplayVisibility() and not strong.path.GetDisplayVisibility()
    click(ui.acceptButton)
    ui.confidenceSlider.value = 95
    assert [row[0] for row in rows(ui.findingsTable)] == ["2"]
    click(ui.undecideButton)
    assert rows(ui.findingsTable) == [] and "does not exclude disease" in ui.notesLabel.text
    assert localizer.logic.finding is None and overlay() is None


def test_a_review_by_keyboard_survives_a_rerun_and_a_save(localizer, run, reopen):
    ui, logic = localizer.review.ui, localizer.logic
    ui.confidenceSlider.value = 10
    for button, key in (
        (ui.acceptButton, "y"),
        (ui.growButton, "m"),
        (ui.nextButton, "j"),
        (ui.rejectButton, "n"),
    ):
        press(button, key)
    press(ui.shrinkButton, "l")
    press(ui.previousButton, "k")
    ui.heightSpin.value = 20.0
    reviewed = [
        ["1", "left", "10 x 14 x 20", "0.90", "accepted, edited"],
        ["2", "right", "3 x 3 x 3", "0.20", "rejected, edited"],
    ]
    assert rows(ui.findingsTable) == reviewed
    assert read_table(run.table)["status"] == ["accepted", "rejected"]

    add_run(localizer)
    assert [row[4] for row in rows(ui.findingsTable)] == ["", ""]
    assert not run.findings[0].roi.GetDisplayVisibility()
    reopen()
    assert items(ui.runCombo) == ["BrainRL run (P1_t1ce)", "BrainRL run 2 (P1_t1ce)"]
    assert ui.runCombo.currentIndex == 1 and ui.confidenceSlider.value == 10
    choose(ui.runCombo, 0)
    assert rows(ui.findingsTable) == reviewed
    click(ui.restoreButton)
    assert_allclose(logic.finding.box.size_mm, (8, 12, 6))


def test_dragging_a_box_across_the_midline_changes_its_side(localizer, run):
    ui, roi = localizer.review.ui, run.findings[0].roi
    assert roi.GetLocked()
    press(ui.handlesButton, "e")
    assert not roi.GetLocked() and roi.GetDisplayNode().GetHandlesInteractive()
    roi.SetCenter(12, 0, 0)
    assert rows(ui.findingsTable)[0][1::3] == ["right", "edited"]


def test_each_step_shows_its_box_action_values_and_gradcam(localizer, run):
    section, player, replay = localizer.replay.ui, localizer.replay.player.ui, localizer.logic.replay
    assert player.stepLabel.text == "3 / 3" and not replay.box.GetDisplayVisibility()
    player.stepSlider.value = 0
    assert section.actionLabel.text == "Box 14 x 18 x 12 mm. Action: trim left"
    assert section.qValuesLabel.text.index("trim left") < section.qValuesLabel.text.index("0.250")
    assert replay.box.GetDisplayVisibility() and run.findings[0].path.GetDisplayNode().GetVisibility2D()
    assert_allclose(crosshair_ras_mm(), CENTER - 3)
    press(player.forwardButton, ".")
    assert "Action: stop" in section.actionLabel.text
    assert_allclose(slicer.util.arrayFromVolume(overlay()), 0.9)
    press(player.backButton, ",")
    assert replay.step == 0

    replay.browser.SetPlaybackRateFps(10)
    click(player.playButton)
    settle(lambda: not player.playButton.checked)
    assert replay.at_end and not replay.box.GetDisplayVisibility()
    click(section.gradcamCheck)
    assert overlay() is None

    click(section.sizeButton)
    assert read_table(shown_chart().GetNthPlotSeriesNode(0).GetTableNode())["width (mm)"] == [14, 11, 8]
    click(section.positionButton)
    assert shown_chart().GetNthPlotSeriesNode(0).GetYColumnName() == "right (mm)"
    click(section.qValuesButton)
    lines = [shown_chart().GetNthPlotSeriesNode(n) for n in range(3)]
    assert [line.GetName() for line in lines] == ["stop", "trim left", "zoom in"]
    assert read_table(lines[0].GetTableNode())["stop"] == [0, 1, 2] and shown_chart().GetLegendVisibility()
    (first, last), (lowest, highest) = drawn_range(shown_chart())
    assert first < 1 and last > 3 and lowest < 0 and highest > 2


def test_a_drawn_box_becomes_an_accepted_finding(desktop, localizer, run, scene):
    ui = localizer.start.ui
    click(ui.boxButton)
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    click(ui.addFindingButton)
    assert "the box is empty" in message(localizer)
    desktop.place((8, -1.5, -1), (12, 3.5, 5))
    assert not scene.GetFirstNodeByClass("vtkMRMLMarkupsFiducialNode")
    click(ui.addFindingButton)
    assert rows(localizer.review.ui.findingsTable)[1] == ["3", "right", "4 x 5 x 6", "", "accepted, drawn"]
    assert not localizer.replay.player.ui.playButton.enabled and message(localizer) == ""


def test_one_patients_findings_never_show_on_the_next(localizer, run):
    add_study({"t1ce": IMAGE}, "P2")
    assert rows(localizer.review.ui.findingsTable) == [] and overlay() is None
    assert not run.findings[0].roi.GetDisplayVisibility()
    choose(localizer.review.ui.runCombo, 0)
    assert localizer.study.ui.t1ceSelector.currentNode().GetName() == "P1_t1ce"


def test_deleting_a_run_asks_first_and_leaves_no_node(desktop, localizer, scene):
    add_study({"t1ce": IMAGE})
    settle()
    before = scene.GetNumberOfNodes()
    add_run(localizer)
    desktop.consent = False
    click(localizer.review.ui.removeRunButton)
    assert localizer.logic.run is not None
    desktop.consent = True
    click(localizer.review.ui.removeRunButton)
    assert scene.GetNumberOfNodes() == before and items(localizer.review.ui.runCombo) == []


def test_the_panel_outlives_the_deletion_of_any_node(localizer, run, scene):
    localizer.review.ui.confidenceSlider.value = 10
    nodes = [
        node
        for node in scene.GetNodes()
        if "finding" in (node.GetName() or "") or node.IsA("vtkMRMLVolumeNode")
    ]
    for index in np.random.default_rng(0).permutation(len(nodes)):
        if scene.IsNodePresent(nodes[index]):
            scene.RemoveNode(nodes[index])
        settle()
        localizer.logic.selectNext()
    assert rows(localizer.review.ui.findingsTable) == []


def test_twenty_studies_in_a_row_leave_no_node_image_or_file(desktop, localizer, scene):
    def counts():
        settle()
        return scene.GetNumberOfNodes(), scene.GetSubjectHierarchyNode().GetNumberOfItems()

    empty, files, results = counts(), sorted(desktop.home.rglob("*")), []
    for patient in range(20):
        image = add_study({"t1ce": IMAGE}, f"P{patient}")["t1ce"]
        run = add_run(localizer)
        outline = OutlineNodes.add(localizer.logic.study(), samples.segmentation_on(IMAGE.grid))
        localizer.logic.selectOutline(outline)
        settle()
        for node in (image, run.table, run.findings[0].roi, outline.segmentation, outline.browser):
            results.append(vtk.vtkWeakReference())
            results[-1].Set(node)
        scene.Clear()
        assert counts() == empty
    del image, run, outline, node
    gc.collect()
    assert [one.Get().GetName() for one in results if one.Get()] == []
    assert sorted(desktop.home.rglob("*")) == files


def test_a_scene_from_the_command_line_is_ready_for_review(localizer, scene, tmp_path):
    write_bundle(tmp_path / "scene.mrb", {"t1ce": IMAGE}, samples.localization_on(IMAGE.grid))
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    assert rows(localizer.review.ui.findingsTable) == [["1", "left", "8 x 12 x 6", "0.90", ""]]
    assert localizer.replay.player.ui.stepLabel.text == "3 / 3"


def test_a_study_with_no_finding_says_so_after_saving_too(localizer, reopen):
    add_study({"t1ce": IMAGE})
    logic, nothing = localizer.logic, Volume(np.zeros(samples.SHAPE, np.uint8), IMAGE.affine)
    empty = {"findings": [], "gradcam": nothing, "labels": nothing, "steps": [], "lesions": []}
    result = replace(
        samples.segmentation_on(IMAGE.grid), **empty, volumes_ml={"whole": 0}, warnings=["Empty."]
    )
    logic.selectRun(RunNodes.add(logic.study(), result))
    logic.selectOutline(OutlineNodes.add(logic.study(), result))
    reopen()
    assert rows(localizer.outline.ui.volumesTable) == [["Whole tumor", "0.00"]]
    assert localizer.review.ui.notesLabel.text.startswith("No finding.")
    assert localizer.outline.ui.notesLabel.text == "Empty."


def test_an_added_model_is_listed_and_stays_chosen_in_a_saved_scene(desktop, localizer, reopen, tmp_path):
    folder, ui = tmp_path / "modèle <2> & 'co'", localizer.model.ui
    folder.mkdir()
    desktop.browsed = str(folder)
    click(ui.addModelButton)
    assert "holds no tumor model" in message(localizer) and localizer.logic.model("tumor") is None
    (folder / "model.json").write_text('{"task": "tumor"}')
    click(ui.addModelButton)
    reopen()
    assert items(ui.modelCombo)[ui.modelCombo.currentIndex].startswith(folder.name)
    assert localizer.logic.model("tumor") == str(folder)
    assert not any(folder.name in name for name in items(localizer.outline.model.ui.modelCombo))


def test_a_study_that_shows_one_side_only_names_no_side(localizer):
    add_study({"t1ce": IMAGE})
    result = replace(samples.localization_on(IMAGE.grid), midline_ras_mm=None)
    localizer.logic.selectRun(RunNodes.add(localizer.logic.study(), result))
    assert rows(localizer.review.ui.findingsTable)[0][1] == "unknown"
