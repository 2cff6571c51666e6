"""The Review tab: the worklist, the findings and what the user decides about them, starts and the report."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.results import NOTHING_HERE
from brainrl.scene.cohorts import REVIEWED
from brainrl.scene.runs import RunNodes
from brainrl.scene.studies import reference_volume
from BrainRLCommon.section import Section
from BrainRLCommon.widgets import Widget, fillCombo, fillTable, openPage, showWarnings

_RESIZE_STEP_MM = 2.0
_PLANES = (None, "axial", "coronal", "sagittal")


class ReviewSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self._sizes = (ui.widthSpin, ui.lengthSpin, ui.heightSpin)
        self.on(ui.runCombo, "activated(int)", lambda n: logic.selectRun(RunNodes.all(slicer.mrmlScene)[n]))
        self.onClick(ui.removeRunButton, self._removeRun)
        self.on(ui.confidenceSlider, "valueChanged(int)", lambda value: logic.setMinConfidence(value / 100))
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
        fillCombo(ui.runCombo, [_title(one) for one in runs], runs.index(run) if run else -1)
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
    def setup(self, ui: Widget, logic: Any) -> None:
        self.bindNode(ui.startSelector, "Start")
        self.onClick(ui.pointButton, lambda: logic.choose("Start", logic.startPlacing()))
        self.onClick(ui.boxButton, lambda: logic.choose("Start", logic.startPlacing(box=True)))
        self.onClick(ui.searchButton, self._search)
        self.onClick(ui.addFindingButton, lambda: logic.addFinding(logic.chosen("Start")))

    def refresh(self) -> None:
        self.ui.planeCombo.visible = self.ui.planeComboCaption.visible = not self.logic.target.bilateral

    def _search(self) -> None:
        plane = None if self.logic.target.bilateral else _PLANES[self.ui.planeCombo.currentIndex]
        self.logic.searchFrom(self.logic.chosen("Start"), plane)


class WorklistSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.on(ui.caseCombo, "activated(int)", lambda index: logic.openCase(list(logic.worklist)[index]))
        self.onClick(ui.previousCaseButton, lambda: logic.stepCase(-1))
        self.onClick(ui.nextCaseButton, logic.stepCase)
        self.onClick(ui.saveReviewButton, logic.saveReview)

    def refresh(self) -> None:
        ui, worklist, name = self.ui, self.logic.worklist, self.logic.caseName
        ui.worklistRow.visible = bool(worklist)
        done = _("{case} (reviewed)")
        titles = [done.format(case=case) if mark == REVIEWED else case for case, mark in worklist.items()]
        fillCombo(ui.caseCombo, titles, list(worklist).index(name) if name in worklist else -1)
        ui.saveReviewButton.enabled = name is not None


class ReportSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.on(ui.noteEdit, "textEdited(QString)", logic.setNote)
        self.onClick(ui.reportButton, self._report)

    def refresh(self) -> None:
        run = self.logic.run
        self.ui.noteEdit.enabled = self.ui.reportButton.enabled = run is not None
        if self.ui.noteEdit.text != (note := run.note if run else ""):
            self.ui.noteEdit.text = note

    def _report(self) -> None:
        if self.logic.isReviewingCase:
            self.logic.writeReport().then(openPage)
        else:
            self.askReport()


def _cells(row: dict[str, Any]) -> list[str]:
    statuses = {"unreviewed": "", "accepted": _("accepted"), "rejected": _("rejected")}
    origins = {"agent": "", "started": _("your start"), "drawn": _("drawn")}
    review = [statuses[row["status"]], _("edited") if row["edited"] == "yes" else "", origins[row["origin"]]]
    review += [_("nothing here")] * (row["label"] == NOTHING_HERE)
    confidence = "" if row["confidence"] is None else f"{row['confidence']:.2f}"
    decisions = ", ".join(filter(None, review))
    return [str(row["finding"]), sideText(row["side"]), row["size (mm)"], confidence, decisions]


def _notes(run: RunNodes, listed: int) -> list[str]:
    notes = [] if listed or run.target.bilateral else [_("No finding. That does not exclude disease.")]
    if hidden := len(run.findings) - listed:
        notes.append(_("Below the confidence threshold: {count}.").format(count=hidden))
    return notes


def _title(run: RunNodes) -> str:
    image = reference_volume(run.volumes)
    return run.folder.name + (f" ({image.GetName()})" if image else "")


def sideText(side: str) -> str:
    return {"left": _("left"), "right": _("right"), "midline": _("midline")}.get(side) or _("unknown")
