"""The Outline tab."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.scene.nodes import Node
from brainrl.scene.targets import TUMOR
from BrainRLCommon.model import ModelSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.player import PlayerSection
from BrainRLCommon.section import Section, Widget, fillCombo, fillTable, showLegend, showText, showWarnings
from BrainRLLocalizerLib.logic.outlining import OUTLINE_TASK


class OutlineSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Outline"))
        ui, logic = self.ui, self.logic
        self.model = ModelSection(panel, ui.modelSlot, lambda: OUTLINE_TASK)
        self.player = PlayerSection(panel, ui.playerSlot, self._browser, self._onStep, first=0)
        self.bindNode(ui.boxSelector, "Box")
        self.bindNode(ui.roughSelector, "RoughMask")
        self.onClick(ui.outlineButton, logic.outline)
        self.onClick(ui.drawButton, lambda: logic.choose("Box", logic.startPlacing(box=True)))
        self.onClick(ui.outlineBoxButton, lambda: logic.outlineBoxes(logic.chosen("Box")))
        self.onClick(ui.paintButton, lambda: logic.choose("RoughMask", logic.startPainting()))
        self.onClick(ui.refineButton, lambda: logic.refine(logic.chosen("RoughMask")))
        self.on(ui.outlineCombo, "activated(int)", lambda n: logic.selectOutline(logic.outlines[n]))
        self.onClick(ui.editButton, logic.editOutline)
        self.onClick(ui.removeOutlineButton, self._remove)

    def refresh(self) -> None:
        outlines, outline = self.logic.outlines, self.logic.currentOutline
        titles = [one.segmentation.GetName() for one in outlines]
        fillCombo(self.ui.outlineCombo, titles, outlines.index(outline) if outline in outlines else -1)
        self.ui.editButton.enabled = self.ui.removeOutlineButton.enabled = outline is not None
        record = outline.record if outline else {}
        showWarnings(self.ui.notesLabel, record.get("warnings", []), _notes(record))
        showLegend(self.ui.legendLabel, outline and outline.segmentation)
        # A hippocampus model outlines by itself, and takes no rough mask.
        for widget in (
            self.ui.modelSlot,
            self.ui.modelSlotCaption,
            self.ui.roughRow,
            self.ui.roughSelectorCaption,
        ):
            widget.visible = self.logic.target == TUMOR
        self._describeStep()

    def _browser(self) -> Node | None:
        return self.logic.currentOutline and self.logic.currentOutline.browser

    def _onStep(self) -> None:
        self.logic.showRefinementStep()
        self._describeStep()

    def _describeStep(self) -> None:
        outline, browser = self.logic.currentOutline, self._browser()
        record = outline.record if outline else {"volumes_ml": {}}
        step = record["refinement"][browser.GetSelectedItemNumber()] if browser else None
        note = _("{name}: {changed_voxels} voxels changed")
        showText(self.ui.stepNote, [note.format(**step)] if step else [])
        parts = {
            "necrosis": _("Non-enhancing core"),
            "edema": _("Edema"),
            "enhancing": _("Enhancing tumor"),
            "core": _("Tumor core"),
            "whole": _("Whole tumor"),
            "left hippocampus": _("Left hippocampus"),
            "right hippocampus": _("Right hippocampus"),
        }
        areas = record.get("areas_mm2")
        volumes = areas or (step or record)["volumes_ml"]
        unit = _("Final area (mm²)") if areas else _("Volume (mL)")
        self.ui.volumesTable.setHorizontalHeaderLabels([_("Part"), unit])
        fillTable(self.ui.volumesTable, [[parts[part], f"{volume:.2f}"] for part, volume in volumes.items()])

    def _remove(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Delete this outline, with your edits of it?")):
            self.logic.removeOutline()


def _notes(record: dict[str, Any]) -> list[str]:
    if record.get("asymmetry") is None:
        return []
    note = _("Asymmetry: {share:+.1%} (right minus left, over their mean).")
    return [note.format(share=record["asymmetry"])]
