"""The module's panel."""

from collections.abc import Callable, Iterator
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene.nodes import Node
from brainrl.targets import all_targets
from brainrl.worker.job import Job
from BrainRLCommon.choices import ModelSection, SettingsSection, StudySection
from BrainRLCommon.long_jobs import CohortSection, TrainingSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section
from BrainRLCommon.watchers import Watcher
from BrainRLCommon.widgets import Widget, fillCombo
from BrainRLLocalizerLib.logic import BrainRLLocalizerLogic
from BrainRLLocalizerLib.panel.evaluation import EvaluationSection
from BrainRLLocalizerLib.panel.outline import OutlineSection
from BrainRLLocalizerLib.panel.replay import ReplaySection
from BrainRLLocalizerLib.panel.review import ReportSection, ReviewSection, StartSection, WorklistSection


class BrainRLLocalizerWidget(Panel):
    logicClass = BrainRLLocalizerLogic
    preloaded = ("localize", "score_study")

    def addSections(self) -> None:
        ui = self.ui
        self.study = StudySection(self, ui.studySlot, lambda: self.logic.chosen("Run"))
        self.search = SearchSection(self, self.study.ui.optionsSlot, "Options")
        self.model = ModelSection(self, self.search.ui.modelSlot, lambda: self.logic.target.name)
        self.worklist = WorklistSection(self, ui.worklistSlot, "Worklist")
        self.review = ReviewSection(self, ui.reviewSlot, "Review")
        self.report = ReportSection(self, ui.reportSlot, "Report")
        self.replay = ReplaySection(self, ui.replaySlot, "Replay")
        self.start = StartSection(self, ui.startSlot, "Start")
        self.outline = OutlineSection(self, ui.outlineSlot, "Outline")
        self.evaluation = EvaluationSection(self, ui.evaluateSlot, "Evaluate")
        self.options = Section(self, ui.cohortOptionsSlot, "Cohort")
        self.cohortRun = CohortSection(self, ui.cohortSlot, self._runCohort)
        self.cases = CasesSection(self, ui.trainSlot, "Train")
        self.settings = SettingsSection(self, ui.settingsSlot, "Settings")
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


class SearchSection(Section):
    """The options of a search, and in the panel's own form the target and the Find button."""

    def setup(self, ui: Widget, logic: Any) -> None:
        names = list(all_targets())
        titles = [(one.name if one.bilateral else one.plural).capitalize() for one in all_targets().values()]
        fillCombo(self.panel.ui.targetCombo, titles)
        self.on(self.panel.ui.targetCombo, "activated(int)", lambda index: logic.setTarget(names[index]))
        self.on(ui.preparedCheck, "clicked(bool)", logic.setKeepPrepared)
        self.onClick(self.panel.ui.findButton, self._find)

    def refresh(self) -> None:
        ui, target = self.panel.ui, self.logic.target
        ui.targetCombo.setCurrentIndex(list(all_targets()).index(target.name))
        find = _("Find the {targets}") if target.bilateral else _("Find {targets}")
        ui.findButton.text, ui.scopeLabel.text = find.format(targets=target.plural), target.scope
        self.ui.preparedCheck.checked = self.logic.keepPrepared

    def _find(self) -> None:
        self.logic.localize()
        self.panel.ui.tabs.setCurrentWidget(self.panel.ui.reviewTab)


class CasesSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.training = TrainingSection(self.panel, ui.trainingSlot, lambda: logic.target.name, self._train)
        self.onClick(ui.exportBoxesButton, lambda: self._export(logic.exportFindings))
        self.onClick(ui.exportMaskButton, lambda: self._export(logic.exportMask, logic.chosen("Outline")))

    def refresh(self) -> None:
        self.ui.exportBoxesButton.visible = self.ui.continueCheck.visible = not self.logic.target.bilateral

    def _train(self, out: str, preset: str) -> Job:
        return self.logic.train(self.ui.dataPath.currentPath, out, preset, self.ui.continueCheck.checked)

    def _export(self, export: Callable[..., Job], *nodes: Node) -> None:
        job = export(self.ui.dataPath.currentPath, *nodes)
        job.also(lambda folder: self.panel.status.showMessage(_("Saved as {folder}").format(folder=folder)))
