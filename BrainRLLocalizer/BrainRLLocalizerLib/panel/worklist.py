"""The worklist above the findings, the reviewer's note and the Report button."""

from slicer.i18n import tr as _

from brainrl.scene.cohorts import REVIEWED
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, Widget, askReportFolder, fillCombo, openPage


class WorklistSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Worklist"))
        ui, logic = self.ui, self.logic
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
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Report"))
        self.on(self.ui.noteEdit, "textEdited(QString)", self.logic.setNote)
        self.onClick(self.ui.reportButton, self._report)

    def refresh(self) -> None:
        run = self.logic.run
        self.ui.noteEdit.enabled = self.ui.reportButton.enabled = run is not None
        if self.ui.noteEdit.text != (note := run.record.get("note", "") if run else ""):
            self.ui.noteEdit.text = note

    def _report(self) -> None:
        folder = None if self.logic.isReviewingCase else askReportFolder(self.panel)
        if folder != "":
            self.logic.writeReport(folder).then(openPage)
