"""A part of a module's panel, with its own Designer file; and the part that shows progress and messages."""

import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from brainrl.errors import Cancelled, InputError
from brainrl.progress import Update
from brainrl.worker.client import Worker
from brainrl.worker.job import Job, WorkerError
from BrainRLCommon.widgets import ERROR_STYLE, Widget, openPage, showText

if TYPE_CHECKING:
    from BrainRLCommon.panel import Panel


class Section:
    """Handlers only call the logic, and `refresh` only reads it, so the console and the panel agree."""

    def __init__(self, panel: "Panel", slot: Widget, form: str) -> None:
        self.panel, self.logic, self.ui = panel, panel.logic, panel.loadForm(slot.layout(), form)
        panel.sections.append(self)
        self.setup(self.ui, self.logic)

    def setup(self, ui: Widget, logic: Any) -> None:
        """Connect the widgets."""

    def refresh(self) -> None:
        """Show the logic's state."""

    def release(self) -> None:
        """Stop observing nodes, until the next `refresh`."""

    def on(self, widget: Widget, signal: str, handler: Callable[..., Any]) -> None:
        widget.connect(signal, lambda *arguments: self.panel.act(lambda: handler(*arguments)))

    def onClick(self, button: Widget, handler: Callable[[], Any]) -> None:
        self.on(button, "clicked()", handler)

    def onNode(self, selector: Widget, handler: Callable[[Any], Any]) -> None:
        # Not `currentNodeChanged`: a selector also moves to a neighbor by itself when its node is deleted.
        self.on(selector, "nodeActivated(vtkMRMLNode*)", handler)
        self.panel.selectors.append(selector)

    def onRow(self, table: Widget, handler: Callable[[int], Any]) -> None:
        """For the arrow keys, and for a click, even on the row that is already current."""
        for signal in ("cellClicked(int,int)", "currentCellChanged(int,int,int,int)"):
            self.on(table, signal, lambda row, *others: handler(row) if row >= 0 else None)

    def bindNode(self, selector: Widget, role: str) -> None:
        """Keep a selector and a reference of the parameter node the same."""
        self.onNode(selector, lambda node: self.logic.choose(role, node))
        self.panel.bindings.append((selector, role))

    def askReport(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(
            self.panel.parent, _("Choose a folder for the report")
        ):
            self.logic.writeReport(folder).then(openPage)


class StatusSection(Section):
    """Progress, Cancel and messages for the jobs of `workers`.

    Messages never go to Slicer's dialogs: those write to the log, and a message may name a patient.
    """

    def __init__(
        self, panel: "Panel", slot: Widget, workers: list[Worker], cancel: Callable[[], None]
    ) -> None:
        super().__init__(panel, slot, "Status")
        self.workers = workers
        self.controls = {
            "t1": _("the T1 selector under Study"),
            "t1ce": _("the T1 contrast selector under Study"),
            "t2": _("the T2 selector under Study"),
            "flair": _("the FLAIR selector under Study"),
            "brain-mask": _("the Brain mask selector under Study"),
            "age": _("the Age field"),
            "mask": _("the Tumor selector a mask"),
            "labels": _("the Outcomes field"),
            "start-from": _("Start from the chosen model"),
        }
        """The panel's words for the options that the engine's messages name."""
        self.stageText: Callable[[Job], str] = stageText
        self.observers: list[Callable[[Job], None]] = [self._onJob]
        self.onClick(self.ui.cancelButton, cancel)
        self.showMessage("")

    @property
    def jobs(self) -> list[Job]:
        return [job for worker in self.workers for job in worker.jobs]

    def refresh(self) -> None:
        ui, jobs = self.ui, self.jobs
        ui.progressRow.visible = bool(jobs)
        if jobs:
            update = jobs[0].update or Update("")
            ui.progressBar.maximum = update.total if update.total > 1 else 0
            ui.progressBar.value = update.done if update.total > 1 else 0
            ui.stageLabel.text = _("Cancelling") if jobs[0].cancellation else self.stageText(jobs[0])

    def showMessage(self, text: str, style: str = "", details: str = "") -> None:
        showText(self.ui.messageLabel, [text] if text else [])
        self.ui.messageLabel.styleSheet = style
        self.ui.detailsText.plainText = details
        self.ui.detailsText.visible = bool(details)

    def showError(self, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self.showMessage(str(error))
        elif isinstance(error, InputError):
            self.showMessage(error.message.text(self._control), ERROR_STYLE)
        elif isinstance(error, WorkerError):
            self.showMessage(str(error), ERROR_STYLE, error.details)
        else:
            self.showMessage(repr(error), ERROR_STYLE, "".join(traceback.format_exception(error)))

    def notify(self, job: Job) -> None:
        for observer in () if self.panel.isClosed else self.observers:
            observer(job)

    def _control(self, option: str) -> str:
        return self.controls.get(option) or _("the command line's --{option}").format(option=option)

    def _onJob(self, job: Job) -> None:
        if job.error:
            self.showError(job.error)
        self.refresh()


def stageText(job: Job) -> str:
    texts = {
        "prepare": _("Preparing the images"),
        "evidence": _("Mapping the evidence"),
        "search": _("Searching"),
        "gradcam": _("Computing Grad-CAM"),
        "refine": _("Outlining"),
        "measure": _("Measuring"),
    }
    stage = job.update.stage if job.update else _("Starting")
    return texts.get(stage) or stage[:1].upper() + stage[1:]
