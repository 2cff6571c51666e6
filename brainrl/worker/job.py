"""A job as its caller sees it."""

import time
from collections.abc import Callable
from typing import Any

from brainrl.cohorts.results import CaseEvent
from brainrl.errors import Cancelled
from brainrl.progress import Update


class WorkerError(Exception):
    """A failure that the input does not explain. `details` is the traceback or the worker's last output."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class Job:
    """`observers` are called with the job after each `update` or case, and once more when it is `done`."""

    def __init__(self, name: str, turn: Callable[[], None]) -> None:
        self.name = name
        self.update: Update | None = None
        self.cases: list[CaseEvent] = []
        """Those of a cohort that have ended."""
        self.case_ended_s = 0.0
        self.done = False
        self.result: Any = None
        self.error: Exception | None = None
        self.cancellation: Cancelled | None = None
        self.observers: list[Callable[[Job], None]] = []
        self._steps: list[Callable[[Any], Any]] = []
        self._turn = turn

    def then(self, step: Callable[[Any], Any]) -> "Job":
        """Pass the result through `step` when it arrives. Whatever `step` raises fails the job."""
        self._steps.append(step)
        return self

    def also(self, action: Callable[[Any], object]) -> "Job":
        """Like `then`, but the result stays as it is."""
        return self.then(lambda result: (action(result), result)[1])

    def cancel(self, reason: str = "Cancelled.") -> None:
        """A cancelled job delivers no result, even if the worker had already finished it."""
        if not self.done:
            self.cancellation = self.cancellation or Cancelled(reason)

    def wait(self) -> Any:
        """Return the result, or raise `InputError`, `Cancelled` or `WorkerError`."""
        while not self.done:
            self._turn()
        if self.error:
            raise self.error
        return self.result

    def report(self, event: Update | CaseEvent) -> None:
        if isinstance(event, Update):
            self.update = event
        else:
            self.cases.append(event)
            self.case_ended_s = time.monotonic()
        self._notify()

    def finish(self, result: Any = None, error: Exception | None = None) -> None:
        if self.done:
            return
        self.error = self.cancellation or error
        if not self.error:
            try:
                for step in self._steps:
                    result = step(result)
                self.result = result
            except Exception as failure:
                self.error = failure
        self.done = True
        self._notify()
        self._steps.clear()
        self.observers.clear()

    def _notify(self) -> None:
        for observer in list(self.observers):
            observer(self)
