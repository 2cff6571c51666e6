"""Progress, Cancel and messages.

Messages are shown here, never in Slicer's dialogs: those write to the log, and a message may name a patient.
"""

import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from brainrl.errors import Cancelled, InputError
from brainrl.progress import Update
from brainrl.worker.client import Worker
from brainrl.worker.job import Job, WorkerError
from BrainRLCommon.messages import panelControl
from BrainRLCommon.section import COMMON_UI, ERROR_STYLE, Section, Widget, showText

if TYPE_CHECKING:
    from BrainRLCommon.panel import Panel


def _stageText(update: Update) -> str:
    texts = {
        "prepare": _("Preparing the images"),
        "evidence": _("Mapping the evidence"),
        "search": _("Searching"),
        "gradcam": _("Computing Grad-CAM"),
        "refine": _("Outlining"),
        "measure": _("Measuring"),
    }
    return texts.get(update.stage) or update.stage[:1].upper() + update.stage[1:]


class StatusSection(Section):
    def __init__(
        self, panel: "Panel", slot: Widget, workers: list[Worker], cancel: Callable[[], None]
    ) -> None:
        super().__init__(panel, slot, COMMON_UI / "Status.ui")
        self.workers = workers
        self.optionText: Callable[[str], str] = panelControl
        self.stageText: Callable[[Update], str] = _stageText
        self.observers: list[Callable[[Job], None]] = [self._onJob]
        self.onClick(self.ui.cancelButton, cancel)
        self.clearMessage()

    @property
    def jobs(self) -> list[Job]:
        return [job for worker in self.workers for job in worker.jobs]

    def follow(self, job: Job) -> None:
        job.observers.append(self._notify)

    def refresh(self) -> None:
        self.ui.progressRow.visible = bool(self.jobs)
        if self.jobs:
            update = self.jobs[0].update
            counted = update is not None and update.total > 1
            self.ui.progressBar.maximum = update.total if update and counted else 0
            self.ui.progressBar.value = update.done if update and counted else 0
            stage = self.stageText(update) if update else _("Starting")
            self.ui.stageLabel.text = _("Cancelling") if self.jobs[0].cancellation else stage

    def clearMessage(self) -> None:
        self.showMessage("")

    def showMessage(self, text: str, style: str = "", details: str = "") -> None:
        showText(self.ui.messageLabel, [text] if text else [])
        self.ui.messageLabel.styleSheet = style
        self.ui.detailsText.plainText = details
        self.ui.detailsText.visible = bool(details)

    def showError(self, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self.showMessage(str(error))
        elif isinstance(error, InputError):
            self.showMessage(error.message.text(self.optionText), ERROR_STYLE)
        elif isinstance(error, WorkerError):
            self.showMessage(str(error), ERROR_STYLE, error.details)
        else:
            self.showMessage(repr(error), ERROR_STYLE, "".join(traceback.format_exception(error)))

    def _notify(self, job: Job) -> None:
        for observer in () if self.panel.isClosed else self.observers:
            observer(job)

    def _onJob(self, job: Job) -> None:
        if job.error:
            self.showError(job.error)
        self.refresh()
