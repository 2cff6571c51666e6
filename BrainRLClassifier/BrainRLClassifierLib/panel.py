"""The module's panel."""

from brainrl.worker.job import Job
from BrainRLClassifierLib.logic import TASKS, BrainRLClassifierLogic
from BrainRLClassifierLib.result import ResultSection
from BrainRLCommon.model import ModelSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.preferences import SettingsSection
from BrainRLCommon.section import Section, Widget
from BrainRLCommon.study import StudySection
from BrainRLCommon.training import TrainingSection


class BrainRLClassifierWidget(Panel):
    logicClass = BrainRLClassifierLogic
    preloaded = ("classify_study",)

    def addSections(self) -> None:
        self.study = StudySection(self, self.ui.studySlot)
        self.case = CaseSection(self, self.ui.caseSlot)
        self.result = ResultSection(self, self.ui.resultSlot)
        self.cohort = CohortSection(self, self.ui.trainSlot)
        self.settings = SettingsSection(self, self.ui.settingsSlot)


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


class CohortSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Train"))
        self.training = TrainingSection(panel, self.ui.trainingSlot, lambda: self.logic.task, self._train)
        self.bindNode(self.ui.tableSelector, "TrainingTable")
        self.ui.filePath.connect("currentPathChanged(QString)", panel.refreshSoon)

    def refresh(self) -> None:
        self.ui.filePath.enabled = self.logic.chosen("TrainingTable") is None
        self.ui.folderPath.enabled = self.ui.filePath.enabled and not self.ui.filePath.currentPath

    def _train(self, out: str, preset: str) -> Job:
        data = (
            self.logic.chosen("TrainingTable")
            or self.ui.filePath.currentPath
            or self.ui.folderPath.currentPath
        )
        return self.logic.train(data, out, preset, self.ui.labelsPath.currentPath)
