"""The findings table, and what the user decides about each finding."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.results import NOTHING_HERE
from brainrl.scene.runs import RunNodes
from brainrl.scene.targets import TUMOR
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, Widget, fillCombo, fillTable, resultTitle, showWarnings, sideText

_RESIZE_STEP_MM = 2.0
_PLANES = (None, "axial", "coronal", "sagittal")


class ReviewSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Review"))
        ui, logic = self.ui, self.logic
        self._sizes = (ui.widthSpin, ui.lengthSpin, ui.heightSpin)
        self.on(ui.runCombo, "activated(int)", lambda n: logic.selectRun(RunNodes.all(slicer.mrmlScene)[n]))
        self.onClick(ui.removeRunButton, self._removeRun)
        self.on(
            ui.confidenceSlider, "valueChanged(int)", lambda percent: logic.setMinConfidence(percent / 100)
        )
        self.onRow(ui.findingsTable, lambda row: logic.selectFinding(logic.findings[row]))
        self.onClick(ui.nextButton, logic.selectNext)
        self.onClick(ui.previousButton, lambda: logic.selectNext(-1))
        self.onClick(ui.acceptButton, lambda: logic.setStatus("accepted"))
        self.onClick(ui.rejectButton, lambda: logic.setStatus("rejected"))
        self.onClick(ui.undecideButton, lambda: logic.setStatus("unreviewed"))
        self.on(ui.handlesButton, "clicked(bool)", logic.setEditable)
        self.onClick(ui.growButton, lambda: self._grow(_RESIZE_STEP_MM))
        self.onClick(ui.shrinkButton, lambda: self._grow(-_RESIZE_STEP_MM))
        self.onClick(ui.restoreButton, logic.restore)
        for axis, spin in enumerate(self._sizes):
            self.on(spin, "valueChanged(double)", lambda length, axis=axis: self._setLength(axis, length))

    def refresh(self) -> None:
        ui, logic, runs = self.ui, self.logic, RunNodes.all(slicer.mrmlScene)
        run, findings, finding = logic.run, logic.findings, logic.finding
        fillCombo(ui.runCombo, [resultTitle(one.table) for one in runs], runs.index(run) if run else -1)
        ui.removeRunButton.enabled = run is not None
        ui.confidenceSlider.value = round(logic.minConfidence * 100)
        ui.confidenceLabel.text = f"{logic.minConfidence:.2f}"
        rows = dict(zip(run.findings, run.update_table(), strict=True)) if run else {}
        current = findings.index(finding) if finding in findings else -1
        fillTable(ui.findingsTable, [_cells(rows[one]) for one in findings], current)
        warnings, notes = (run.record["warnings"], _notes(run, len(findings))) if run else ([], [])
        showWarnings(ui.notesLabel, warnings, notes)
        ui.findingControls.enabled = finding is not None
        ui.handlesButton.checked = bool(finding and not finding.roi.GetLocked())
        for spin, length in zip(self._sizes, finding.box.size_mm if finding else (0, 0, 0), strict=True):
            spin.value = float(length)

    def _grow(self, change_mm: float) -> None:
        size_mm = self.logic.finding.box.size_mm
        self.logic.resize((size_mm + change_mm).clip(min=size_mm.clip(max=1.0)))

    def _setLength(self, axis: int, length_mm: float) -> None:
        size_mm = self.logic.finding.box.size_mm
        size_mm[axis] = length_mm
        self.logic.resize(size_mm)

    def _removeRun(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Delete this run, with your review of its findings?")):
            self.logic.removeRun()


class StartSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Start"))
        ui, logic = self.ui, self.logic
        self.bindNode(ui.startSelector, "Start")
        self.onClick(ui.pointButton, lambda: logic.choose("Start", logic.startPlacing()))
        self.onClick(ui.boxButton, lambda: logic.choose("Start", logic.startPlacing(box=True)))
        self.onClick(ui.searchButton, self._search)
        self.onClick(ui.addFindingButton, lambda: logic.addFinding(logic.chosen("Start")))

    def refresh(self) -> None:
        self.ui.planeCombo.visible = self.ui.planeComboCaption.visible = self.logic.target == TUMOR

    def _search(self) -> None:
        plane = _PLANES[self.ui.planeCombo.currentIndex] if self.logic.target == TUMOR else None
        self.logic.searchFrom(self.logic.chosen("Start"), plane)


def _cells(row: dict[str, Any]) -> list[str]:
    statuses = {"unreviewed": "", "accepted": _("accepted"), "rejected": _("rejected")}
    origins = {"agent": "", "started": _("your start"), "drawn": _("drawn")}
    review = [statuses[row["status"]], _("edited") if row["edited"] == "yes" else "", origins[row["origin"]]]
    review += [_("nothing here")] * (row["label"] == NOTHING_HERE)
    confidence = "" if row["confidence"] is None else f"{row['confidence']:.2f}"
    return [
        str(row["finding"]),
        sideText(row["side"]),
        row["size (mm)"],
        confidence,
        ", ".join(filter(None, review)),
    ]


def _notes(run: RunNodes, listed: int) -> list[str]:
    notes = [] if listed or run.target != TUMOR else [_("No finding. That does not exclude disease.")]
    if hidden := len(run.findings) - listed:
        notes.append(_("Below the confidence threshold: {count}.").format(count=hidden))
    return notes
