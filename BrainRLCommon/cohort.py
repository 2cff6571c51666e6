"""The part of the Cohort tab that both modules have: folders, progress, the summary and the failed cases."""

from collections.abc import Callable

from slicer.i18n import tr as _

from brainrl.progress import Update
from brainrl.scene.cohorts import CohortNodes
from brainrl.worker.job import Job
from BrainRLCommon.messages import cohortControl
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget, openPage, showText
from BrainRLCommon.status import StatusSection


class CohortSection(Section):
    """`run` is called with the cases and the folder for the results."""

    def __init__(self, panel: Panel, slot: Widget, run: Callable[[str, str], Job]) -> None:
        super().__init__(panel, slot, COMMON_UI / "Cohort.ui")
        ui, logic = self.ui, self.logic
        self.status = StatusSection(panel, ui.cohortStatusSlot, [logic.workers.cohort], logic.cancelCohort)
        self.status.optionText, self.status.stageText = cohortControl, _progressText
        for button, action in ((ui.runCohortButton, run), (ui.openCohortButton, logic.openCohort)):
            button.connect("clicked()", self._withPaths(action))
        self.onClick(ui.summaryButton, lambda: logic.showTable(logic.requiredCohort().table))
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

    def _withPaths(self, action: Callable[[str, str], object]) -> Callable[[], None]:
        def act() -> None:
            data, out = (
                self.ui.tablePath.currentPath or self.ui.casesPath.currentPath,
                self.ui.resultsPath.currentPath,
            )
            self.panel.act(lambda: action(data, out), self.status)

        return act


def _counts(cohort: CohortNodes) -> str:
    counts = {status: len(cohort.cases(status)) for status in ("done", "failed", "pending")}
    return _("{name}: {done} done, {failed} failed, {pending} not run yet.").format(
        name=cohort.out.name, **counts
    )


def _progressText(update: Update) -> str:
    if "failed" not in update.metrics:
        return update.stage
    parts = [_("{done} of {total} cases").format(done=update.done, total=update.total)]
    if failed := update.metrics["failed"]:
        parts.append(_("{count} failed").format(count=failed))
    if "seconds_left" in update.metrics:
        minutes, seconds = divmod(round(update.metrics["seconds_left"]), 60)
        left = _("{minutes} min {seconds} s left") if minutes else _("{seconds} s left")
        parts.append(left.format(minutes=minutes, seconds=seconds))
    return ", ".join(parts)
