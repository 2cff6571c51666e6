"""The module's panel."""

from collections.abc import Iterator

import slicer

from brainrl.errors import InputError
from brainrl.scene.nodes import Node
from brainrl.worker.job import Job
from BrainRLCommon.cohort import CohortSection
from BrainRLCommon.model import ModelSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.preferences import SettingsSection
from BrainRLCommon.section import Section
from BrainRLCommon.study import StudySection
from BrainRLCommon.watcher import Watcher
from BrainRLLocalizerLib.logic import BrainRLLocalizerLogic
from BrainRLLocalizerLib.panel.evaluation import EvaluationSection
from BrainRLLocalizerLib.panel.outline import OutlineSection
from BrainRLLocalizerLib.panel.replay import ReplaySection
from BrainRLLocalizerLib.panel.review import ReviewSection, StartSection
from BrainRLLocalizerLib.panel.target import OptionsSection, TargetSection
from BrainRLLocalizerLib.panel.training import CasesSection
from BrainRLLocalizerLib.panel.worklist import ReportSection, WorklistSection


class BrainRLLocalizerWidget(Panel):
    logicClass = BrainRLLocalizerLogic
    preloaded = ("localize", "score_study")

    def addSections(self) -> None:
        ui = self.ui
        self.study = StudySection(self, ui.studySlot, lambda: self.logic.chosen("Run"))
        self.search = OptionsSection(self, self.study.ui.optionsSlot)
        self.model = ModelSection(self, self.search.ui.modelSlot, lambda: self.logic.target)
        self.worklist = WorklistSection(self, ui.worklistSlot)
        self.review = ReviewSection(self, ui.reviewSlot)
        self.report = ReportSection(self, ui.reportSlot)
        self.replay = ReplaySection(self, ui.replaySlot)
        self.start = StartSection(self, ui.startSlot)
        self.outline = OutlineSection(self, ui.outlineSlot)
        self.evaluation = EvaluationSection(self, ui.evaluateSlot)
        self.options = Section(self, ui.cohortOptionsSlot, self.uiPath("Cohort"))
        self.cohortRun = CohortSection(self, ui.cohortSlot, self._runCohort)
        self.cases = CasesSection(self, ui.trainSlot)
        self.settings = SettingsSection(self, ui.settingsSlot)
        self.target = TargetSection(self)
        self._closing = Watcher([slicer.vtkMRMLScene.StartCloseEvent], self._saveCases)
        self._closing.watch([slicer.mrmlScene])

    def cleanup(self) -> None:
        self._closing.watch([])
        self._saveCases(pages=False)
        super().cleanup()

    def _saveCases(self, pages: bool = True) -> None:
        """A decision is saved at once. This keeps a dragged box, a note or an edited outline too."""
        try:
            self.logic.saveCases(pages)
        except InputError as error:
            self.status.showError(error)

    def _runCohort(self, data: str, out: str) -> Job:
        return self.logic.runCohort(data, out, self.options.ui.outlineCheck.checked)

    def watchedNodes(self) -> Iterator[Node]:
        if run := self.logic.run:
            yield run.table
            yield from (finding.roi for finding in run.findings)
