"""A resident worker process with a queue of jobs. Results arrive on the thread that calls `poll`."""

import collections
import signal
import time
from collections.abc import Callable
from typing import Any

from brainrl.errors import Cancelled, InputError
from brainrl.worker import wire
from brainrl.worker.connection import Connection, Interpreter
from brainrl.worker.job import Job, WorkerError
from brainrl.worker.server import CANCEL

CANCEL_GRACE_S = 1.5
"""How long a job has to stop by itself, which keeps the models loaded, before its process is killed."""


class Worker:
    """Starts its process on demand, and again after a crash or when `interpreter` answers differently.

    `idle` is called while someone waits for a job. Unless `resident`, the process ends with its last job.
    A job that is cancelled is sent `stop_request`.
    """

    def __init__(
        self,
        interpreter: Callable[[], Interpreter],
        idle: Callable[[], None] = lambda: None,
        resident: bool = True,
        stop_request: str = CANCEL,
    ) -> None:
        self._interpreter, self._idle, self._resident = interpreter, idle, resident
        self._stop_request = stop_request
        self._connection: Connection | None = None
        self._waiting: collections.deque[tuple[Job, wire.Packed, Interpreter]] = collections.deque()
        self._running: Job | None = None
        self._kill_at: float | None = None

    @property
    def jobs(self) -> list[Job]:
        """The running job, then those that wait."""
        return [*filter(None, [self._running]), *(job for job, *_ in self._waiting)]

    @property
    def pid(self) -> int | None:
        return self._connection.pid if self._connection else None

    def submit(self, name: str, /, **arguments: Any) -> Job:
        """Queue a function of `brainrl.jobs`. It is given `progress` and `on_case` if it takes them."""
        job = Job(name, self._turn)
        self._waiting.append((job, wire.pack((name, arguments)), self._interpreter()))
        return job

    def poll(self) -> None:
        """Move every job along. Returns within a few hundredths of a second, plus the jobs' own callbacks."""
        for entry in [entry for entry in self._waiting if entry[0].cancellation]:
            self._waiting.remove(entry)
            entry[0].finish()
        if self._waiting and not self._running:
            self._start(*self._waiting.popleft())
        if self._running and self._connection:
            self._follow(self._running, self._connection)

    def cancel(self, reason: str = "Cancelled.") -> None:
        for job in self.jobs:
            job.cancel(reason)

    def stop(self) -> None:
        """Cancel every job and end the process now."""
        jobs = self.jobs
        self._waiting.clear()
        self._running = None
        self._disconnect()
        for job in jobs:
            job.finish(error=Cancelled("Cancelled."))

    def _turn(self) -> None:
        self.poll()
        self._idle()
        time.sleep(0.004)

    def _start(self, job: Job, request: wire.Packed, interpreter: Interpreter) -> None:
        connection = self._connection
        if connection and not (connection.running and connection.interpreter == interpreter):
            self._disconnect()
        try:
            self._connection = self._connection or Connection(interpreter)
        except OSError as error:
            job.finish(
                error=InputError(f"cannot be started ({error.strerror})", about=interpreter.executable)
            )
            return
        self._running, self._kill_at = job, None
        self._connection.send(request)

    def _follow(self, job: Job, connection: Connection) -> None:
        if job.cancellation and self._kill_at is None:
            self._kill_at = time.monotonic() + CANCEL_GRACE_S
            connection.send(wire.pack(self._stop_request))
        for kind, content in connection.receive():
            if kind != "event":
                self._finish(job, content, self._error(kind, content))
                return
            job.report(content)
        if self._kill_at and time.monotonic() > self._kill_at:
            self._disconnect()
            self._finish(job, None, None)

    def _finish(self, job: Job, result: Any, error: Exception | None) -> None:
        self._running = None
        if not (self._resident or self._waiting):
            self._disconnect()
        job.finish(result, error)

    def _error(self, kind: str, content: Any) -> Exception | None:
        match kind:
            case "refused":
                return InputError(content)
            case "failed":
                return WorkerError(*content)
            case "cancelled":
                return Cancelled("Cancelled.")
            case "ended":
                return _crash(*self._disconnect(patience_s=0.5))
        return None

    def _disconnect(self, patience_s: float = 0.0) -> tuple[int, str]:
        connection, self._connection = self._connection, None
        return connection.close(patience_s) if connection else (0, "")


def _crash(status: int, output: str) -> WorkerError:
    lines = output.splitlines()
    cause = next(
        (line for line in lines if line.startswith("Fatal Python error")), lines[-1] if lines else ""
    )
    ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    cause = cause or "it gave no cause; the computer may have run out of memory"
    return WorkerError(f"The worker stopped ({ending}): {cause}. The next job starts a new one.", output)
