"""The part of the Train tab that both modules have: folders, preset, progress and curves."""

from collections.abc import Callable

from slicer.i18n import tr as _

from brainrl.worker.job import Job
from BrainRLCommon import models
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget, fillCombo
from BrainRLCommon.status import StatusSection


class TrainingSection(Section):
    """`train` is called with the model's folder and the preset."""

    def __init__(
        self, panel: Panel, slot: Widget, task: Callable[[], str], train: Callable[[str, str], Job]
    ) -> None:
        super().__init__(panel, slot, COMMON_UI / "Training.ui")
        self._task, self._train = task, train
        worker = self.logic.workers.training
        self.status = StatusSection(panel, self.ui.trainingStatusSlot, [worker], self.logic.cancelTraining)
        self.status.observers.append(self._onJob)
        self.ui.trainButton.connect("clicked()", lambda: panel.act(self._start, self.status))
        self.on(self.ui.curveCombo, "activated(int)", self._chooseCurve)
        self.onClick(self.ui.curveButton, lambda: self.logic.showChart(self.logic.curves.draw()))

    def refresh(self) -> None:
        fillCombo(self.ui.presetCombo, models.presets(self._task()))
        self.ui.trainButton.enabled = not self.status.jobs
        self._showCurves()

    def _showCurves(self) -> None:
        curves = self.logic.curves.curves if self.logic.curves else []
        current = curves.index(self.logic.curves.shown) if curves else None
        fillCombo(self.ui.curveCombo, [f"{stage}: {metric}" for stage, metric in curves], current)
        self.ui.curveCombo.enabled = self.ui.curveButton.enabled = bool(curves)

    def _start(self) -> None:
        self._train(self.ui.outPath.currentPath, self.ui.presetCombo.currentText)
        self.logic.showChart(self.logic.curves.draw())

    def _onJob(self, job: Job) -> None:
        self._showCurves()
        if job.done and not job.error and job.name.startswith("train_"):  # Evaluations run here too.
            lines = [_("Training is finished. The new model is in the model list.")]
            if figures := job.result.get("cross_validation"):
                measured = _("Cross-validated: balanced accuracy {balanced_accuracy:.2f}, AUC {auc:.2f}.")
                lines.append(measured.format(**figures))
            self.status.showMessage("\n".join([*lines, *job.result.get("warnings", [])]))

    def _chooseCurve(self, index: int) -> None:
        self.logic.curves.chosen = self.logic.curves.curves[index]
        self.logic.showChart(self.logic.curves.draw())
