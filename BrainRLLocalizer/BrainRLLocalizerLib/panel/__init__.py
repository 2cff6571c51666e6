"""The module's panel."""

from collections.abc import Iterator

from brainrl.scene.nodes import Node
from BrainRLCommon.model import ModelSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.preferences import SettingsSection
from BrainRLCommon.study import StudySection
from BrainRLLocalizerLib.logic import BrainRLLocalizerLogic
from BrainRLLocalizerLib.logic.search import TASK
from BrainRLLocalizerLib.panel.evaluation import EvaluationSection
from BrainRLLocalizerLib.panel.outline import OutlineSection
from BrainRLLocalizerLib.panel.replay import ReplaySection
from BrainRLLocalizerLib.panel.review import ReviewSection, StartSection
from BrainRLLocalizerLib.panel.training import CasesSection


class BrainRLLocalizerWidget(Panel):
    logicClass = BrainRLLocalizerLogic
    preloaded = ("localize", "score_study")

    def addSections(self) -> None:
        ui = self.ui
        self.study = StudySection(self, ui.studySlot)
        self.model = ModelSection(self, ui.modelSlot, lambda: TASK)
        self.review = ReviewSection(self, ui.reviewSlot)
        self.replay = ReplaySection(self, ui.replaySlot)
        self.start = StartSection(self, ui.startSlot)
        self.outline = OutlineSection(self, ui.outlineSlot)
        self.evaluation = EvaluationSection(self, ui.evaluateSlot)
        self.cases = CasesSection(self, ui.trainSlot)
        self.settings = SettingsSection(self, ui.settingsSlot)
        self.study.onClick(ui.findButton, self.logic.localize)

    def watchedNodes(self) -> Iterator[Node]:
        if run := self.logic.run:
            yield run.table
            yield from (finding.roi for finding in run.findings)
