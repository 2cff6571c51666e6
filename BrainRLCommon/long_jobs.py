"""The parts of the Cohort and Train tabs that both modules have."""

import time
from collections.abc import Callable

from slicer.i18n import tr as _

from brainrl.scene.cohorts import CohortNodes
from brainrl.worker.job import Job
from BrainRLCommon import settings
from BrainRLCommon.logic import showChart, showTable
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, StatusSection, stageText
from BrainRLCommon.widgets import Widget, fillCombo, openPage, showText


class CohortSection(Section):
    """`run` is called with the cases and the folder for the results."""

    def __init__(self, panel: Panel, slot: Widget, run: Callable[[str, str], Job]) -> None:
        super().__init__(panel, slot, "CohortRun")
        ui, logic = self.ui, self.logic
        self.status = StatusSection(panel, ui.cohortStatusSlot, [logic.workers.cohort], logic.cancelCohort)
        self.status.controls["labels"], self.status.stageText = _("the Ages field"), _progressText
        ui.runCohortButton.connect("clicked()", lambda: self._withPaths(run))
        ui.openCohortButton.connect("clicked()", lambda: self._withPaths(logic.openCohort))
        self.onClick(ui.summaryButton, lambda: showTable(logic.requiredCohort().table))
        self.onClick(ui.cohortPageButton, lambda: openPage(logic.requiredCohort().out / "report.html"))
        ui.tablePath.connect("currentPathChanged(QString)", panel.refreshSoon)

    def refresh(self) -> None:
        ui, cohort = self.ui, self.logic.cohort
        ui.casesPath.enabled = not ui.tablePath.currentPath
        ui.runCohortButton.enabled = not self.status.jobs
        ui.summaryButton.enabled = ui.cohortPageButton.enabled = cohort is not None
        showText(ui.countsLabel, [_counts(cohort)] if cohort else [])
        failed = cohort.cases("failed") if cohort else {}
        text = "\n".join(f"{case}: {cause}" for case, cause in failed.items())
        if ui.failedText.plainText != text:  # Or it would scroll back.
            ui.failedText.plainText = text
        ui.failedText.visible = bool(failed)

    def _withPaths(self, action: Callable[[str, str], object]) -> None:
        data = self.ui.tablePath.currentPath or self.ui.casesPath.currentPath
        self.panel.act(lambda: action(data, self.ui.resultsPath.currentPath), self.status)


def _counts(cohort: CohortNodes) -> str:
    counts = {status: len(cohort.cases(status)) for status in ("done", "failed", "pending")}
    text = _("{name}: {done} done, {failed} failed, {pending} not run yet.")
    return text.format(name=cohort.out.name, **counts)


def _progressText(job: Job) -> str:
    if not job.cases:
        return stageText(job)
    last = job.cases[-1]
    parts = [_("{done} of {total} cases").format(done=last.finished, total=last.total)]
    if failed := sum(case.status == "failed" for case in job.cases):
        parts.append(_("{count} failed").format(count=failed))
    if last.seconds_left is not None:
        minutes, seconds = divmod(round(max(last.seconds_left + job.case_ended_s - time.monotonic(), 0)), 60)
        left = _("{minutes} min {seconds} s left") if minutes else _("{seconds} s left")
        parts.append(left.format(minutes=minutes, seconds=seconds))
    return ", ".join(parts)


class TrainingSection(Section):
    """`train` is called with the model's folder and the preset."""

    def __init__(
        self, panel: Panel, slot: Widget, task: Callable[[], str], train: Callable[[str, str], Job]
    ) -> None:
        super().__init__(panel, slot, "Training")
        self._task, self._train = task, train
        worker = self.logic.workers.training
        self.status = StatusSection(panel, self.ui.trainingStatusSlot, [worker], self.logic.cancelTraining)
        self.status.observers.append(self._onJob)
        self.ui.trainButton.connect("clicked()", lambda: panel.act(self._start, self.status))
        self.on(self.ui.curveCombo, "activated(int)", self._chooseCurve)
        self.onClick(self.ui.curveButton, lambda: showChart(self.logic.curves.draw()))

    def refresh(self) -> None:
        fillCombo(self.ui.presetCombo, settings.presets(self._task()))
        self.ui.trainButton.enabled = not self.status.jobs
        self._showCurves()

    def _showCurves(self) -> None:
        curves = self.logic.curves.curves if self.logic.curves else []
        current = curves.index(self.logic.curves.shown) if curves else None
        fillCombo(self.ui.curveCombo, [f"{stage}: {metric}" for stage, metric in curves], current)
        self.ui.curveCombo.enabled = self.ui.curveButton.enabled = bool(curves)

    def _start(self) -> None:
        self._train(self.ui.outPath.currentPath, self.ui.presetCombo.currentText)
        showChart(self.logic.curves.draw())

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
        showChart(self.logic.curves.draw())
