"""The worker processes that both modules share, driven by Slicer's event loop."""

import functools
from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from brainrl.worker.client import Worker
from brainrl.worker.job import Job
from brainrl.worker.server import INTERRUPT
from BrainRLCommon import settings

PRELOAD = "brainrl.worker.server:preload"
REFRESH_REPORTS = "brainrl.jobs.reviewing:refresh_reports"
_POLL_INTERVAL_MS = 15


class Workers:
    """`review` stays loaded between jobs. Each of the others gets a process for as long as it runs.

    `observers` are called with the worker and the job whenever a job is submitted.
    """

    def __init__(self) -> None:
        idle = slicer.app.processEvents
        self.review = Worker(settings.workerPython, idle)
        self.training = Worker(settings.workerPython, idle, resident=False)
        # Interrupted, a cohort has the time to stop its own processes and to write its summary.
        self.cohort = Worker(settings.workerPython, idle, resident=False, stop_request=INTERRUPT)
        self.setup = Worker(settings.slicerPython, idle, resident=False)
        self.observers: list[Callable[[Worker, Job], None]] = []
        self._all = (self.review, self.training, self.cohort, self.setup)
        self._timer = qt.QTimer()
        self._timer.setInterval(_POLL_INTERVAL_MS)
        self._timer.connect("timeout()", self._poll)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._onSceneClosing)
        slicer.app.connect("aboutToQuit()", self.stop)

    def submit(self, worker: Worker, name: str, /, **arguments: Any) -> Job:
        job = worker.submit(name, **arguments)
        self._timer.start()
        for observer in self.observers:
            observer(worker, job)
        return job

    def stop(self) -> None:
        for worker in self._all:
            worker.stop()

    def _poll(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():  # No results into a scene that is half loaded.
            return
        for worker in self._all:
            worker.poll()
        if not any(worker.jobs for worker in self._all):
            self._timer.stop()

    def _onSceneClosing(self, scene: Any, event: str) -> None:
        for job in self.review.jobs:
            if job.name not in (PRELOAD, REFRESH_REPORTS):
                job.cancel(_("The scene was closed, so the job was cancelled."))


@functools.cache
def sharedWorkers() -> Workers:
    return Workers()
