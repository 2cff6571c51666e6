"""Runs the `brainrl` command as a child of the worker. Its local workers could hang inside Slicer."""

import collections
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from brainrl.cohorts.results import CaseEvent
from brainrl.errors import InputError
from brainrl.progress import Progress, Update, silent
from brainrl.worker import wire
from brainrl.worker.processes import NO_WINDOW

_TICK_S = 0.25
_ERROR, _REFUSAL = "Error: ", "Refusal: "
# Slicer's launcher puts its own packages ahead of PYTHONPATH, so the child restores our order itself.
_MAIN = (
    "import os, sys; sys.path[:] = sys.argv.pop(1).split(os.pathsep)\n"
    "from brainrl import cli; from brainrl.worker import commands; cli.main(commands.send_refusal)"
)


def run_cohort(arguments: Sequence[str], data: Path, progress: Progress = silent) -> None:
    """`arguments` are the command and its options. A case that fails is named in the cohort's summary."""
    from brainrl.imaging.cases import is_cohort, list_cases

    progress(Update("Listing the cases"))
    if not is_cohort(data) or not list_cases(data):
        raise InputError("is not a folder or table of several cases; load one study under Study", about=data)
    run_command([*arguments, str(data)], progress)


def run_command(arguments: Sequence[str], progress: Progress = silent) -> None:
    """A cohort's updates count its cases, with `seconds_left` and `failed` as their metrics."""
    path = os.pathsep.join(sys.path)
    last_lines: collections.deque[str] = collections.deque(maxlen=30)
    last, failed, since = None, 0, 0.0
    with subprocess.Popen(
        [sys.executable, "-c", _MAIN, path, *arguments],
        env={**os.environ, "PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        creationflags=NO_WINDOW,
    ) as command:
        try:
            for line in _lines(command):
                if event := CaseEvent.parse(line):
                    last, failed, since = event, failed + (event.status == "failed"), time.monotonic()
                elif line.strip():
                    last_lines.append(line.strip())
                progress(_update(last, failed, time.monotonic() - since))
        except BaseException:
            command.terminate()  # It stops its own workers, and writes the summary so far.
            raise
    for line in last_lines:
        if line.startswith(_REFUSAL):
            raise InputError(wire.from_text(line.removeprefix(_REFUSAL)))
        if line.startswith(_ERROR):
            raise InputError(line.removeprefix(_ERROR))
    if command.returncode and not any(line.startswith("Failed: ") for line in last_lines):
        raise RuntimeError("\n".join([f"the command ended with status {command.returncode}", *last_lines]))


def send_refusal(error: InputError) -> None:
    """Runs in the command's process."""
    print(_REFUSAL + wire.as_text(error.message), file=sys.stderr)


def _lines(command: subprocess.Popen[str]) -> Iterator[str]:
    """With an empty line whenever it is silent for a moment, so that it can be cancelled."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read() -> None:
        try:
            for line in command.stderr or ():
                lines.put(line)
        finally:
            lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            if (line := lines.get(timeout=_TICK_S)) is None:
                return
        except queue.Empty:
            line = ""
        yield line


def _update(event: CaseEvent | None, failed: int, age_s: float) -> Update:
    if event is None:
        return Update("Starting")
    left = {} if event.seconds_left is None else {"seconds_left": max(event.seconds_left - age_s, 0)}
    return Update("cases", event.finished, event.total, {"failed": failed, **left})
