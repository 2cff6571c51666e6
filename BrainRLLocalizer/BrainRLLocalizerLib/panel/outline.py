"""The Outline tab."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.targets import part_named
from BrainRLCommon.choices import ModelSection
from BrainRLCommon.section import Section
from BrainRLCommon.widgets import Widget, fillCombo, fillTable, showLegend, showText, showWarnings
from BrainRLLocalizerLib.panel.replay import PlayerSection


class OutlineSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.model = ModelSection(self.panel, ui.modelSlot, lambda: logic.target.models[-1])
        self.player = PlayerSection(self.panel, ui.playerSlot, self._replay, self._onStep, first=0)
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
        ui, target = self.ui, self.logic.target
        ui.modelSlot.visible = ui.modelSlotCaption.visible = bool(target.refiner)
        ui.roughRow.visible = ui.roughSelectorCaption.visible = not target.bilateral
        self._describeStep()

    def _replay(self) -> Any:
        return self.logic.currentOutline and self.logic.currentOutline.replay

    def _onStep(self) -> None:
        self.logic.showRefinementStep()
        self._describeStep()

    def _describeStep(self) -> None:
        outline, replay = self.logic.currentOutline, self._replay()
        record = outline.record if outline else {"volumes_ml": {}}
        step = record["refinement"][replay.step] if replay else None
        note = _("{name}: {changed_voxels} voxels changed")
        showText(self.ui.stepNote, [note.format(**step)] if step else [])
        areas = record.get("areas_mm2")
        volumes = areas or (step or record)["volumes_ml"]
        unit = _("Final area (mm²)") if areas else _("Volume (mL)")
        self.ui.volumesTable.setHorizontalHeaderLabels([_("Part"), unit])
        rows = [[part_named(part).title.capitalize(), f"{size:.2f}"] for part, size in volumes.items()]
        fillTable(self.ui.volumesTable, rows)

    def _remove(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Delete this outline, with your edits of it?")):
            self.logic.removeOutline()


def _notes(record: dict[str, Any]) -> list[str]:
    if record.get("asymmetry") is None:
        return []
    note = _("Asymmetry: {share:+.1%} (right minus left, over their mean).")
    return [note.format(share=record["asymmetry"])]
