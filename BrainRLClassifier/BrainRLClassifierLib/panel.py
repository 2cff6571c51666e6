"""The module's panel."""

from slicer.i18n import tr as _

from brainrl.scene.nodes import Node
from brainrl.worker.job import Job
from BrainRLClassifierLib.logic import DEMENTIA, TASKS, BrainRLClassifierLogic
from BrainRLClassifierLib.result import ResultSection
from BrainRLCommon.cohort import CohortSection
from BrainRLCommon.model import ModelSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.preferences import SettingsSection
from BrainRLCommon.section import Section, Widget, showLegend
from BrainRLCommon.study import StudySection
from BrainRLCommon.training import TrainingSection


class BrainRLClassifierWidget(Panel):
    logicClass = BrainRLClassifierLogic
    preloaded = ("classify_study",)

    def addSections(self) -> None:
        self.study = StudySection(
            self, self.ui.studySlot, lambda: self.logic.estimate and self.logic.estimate.table
        )
        self.case = CaseSection(self, self.ui.caseSlot)
        self.result = ResultSection(self, self.ui.resultSlot)
        self.options = Section(self, self.ui.cohortOptionsSlot, self.uiPath("Cohort"))
        self.cohortRun = CohortSection(self, self.ui.cohortSlot, self._runCohort)
        self.cohort = TrainingDataSection(self, self.ui.trainSlot)
        self.settings = SettingsSection(self, self.ui.settingsSlot)

    def _runCohort(self, data: str, out: str) -> Job:
        if self.options.ui.featuresCheck.checked:
            return self.logic.measureCohort(data, out)
        return self.logic.runCohort(data, out, self.options.ui.agesPath.currentPath)


class CaseSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Case"))
        ui, logic = self.ui, self.logic
        self.model = ModelSection(panel, ui.modelSlot, lambda: logic.task)
        self.bindNode(ui.maskSelector, "Mask")
        self.onClick(ui.outlineButton, logic.outline)
        self.onClick(ui.paintButton, lambda: logic.setMask(logic.startPainting()))
        self.on(ui.taskCombo, "activated(int)", lambda index: logic.setTask(TASKS[index]))
        self.on(ui.ageSpin, "valueChanged(int)", lambda years: logic.setAge(years or None))
        self.onClick(ui.classifyButton, logic.classify)

    def refresh(self) -> None:
        self.ui.taskCombo.setCurrentIndex(TASKS.index(self.logic.task))
        if self.ui.ageSpin.value != (years := round(self.logic.age or 0)):  # Or typing would be cut short.
            self.ui.ageSpin.value = years
        dementia = self.logic.task == DEMENTIA
        self.ui.maskRow.visible = self.ui.maskSelectorCaption.visible = not dementia
        showLegend(self.ui.legendLabel, None if dementia else self.logic.mask)
        self.panel.ui.scopeLabel.text = (
            _("For research only, not for diagnosis. It reads the look of the hippocampus, not memory.")
            if dementia
            else _(
                "For research only, not for diagnosis or prognosis. Assumes an untreated glioma in an adult."
            )
        )


class TrainingDataSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Train"))
        self.training = TrainingSection(panel, self.ui.trainingSlot, lambda: self.logic.task, self._train)
        self.bindNode(self.ui.tableSelector, "TrainingTable")
        self.ui.filePath.connect("currentPathChanged(QString)", panel.refreshSoon)

    def refresh(self) -> None:
        self.ui.tableSelector.enabled = self.logic.task != DEMENTIA
        self.ui.filePath.enabled = self._table() is None
        self.ui.folderPath.enabled = self.ui.filePath.enabled and not self.ui.filePath.currentPath

    def _table(self) -> Node | None:
        return None if self.logic.task == DEMENTIA else self.logic.chosen("TrainingTable")

    def _train(self, out: str, preset: str) -> Job:
        data = self._table() or self.ui.filePath.currentPath or self.ui.folderPath.currentPath
        return self.logic.train(data, out, preset, self.ui.labelsPath.currentPath)
