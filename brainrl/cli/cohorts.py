"""How every per-study command runs a cohort."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn

import typer

from brainrl import jobs
from brainrl.cli import printing
from brainrl.cohorts.results import PREDICTIONS_FILE, CaseEvent, CohortResult
from brainrl.errors import InputError
from brainrl.jobs.specs import spec_of
from brainrl.progress import Progress, Update


def names_cohort(source: Path | None, scheduler: str | None) -> bool:
    """Whether the command is to run on many cases."""
    from brainrl.imaging.cases import is_cohort

    if source is not None and is_cohort(source):
        return True
    if scheduler is not None:
        raise InputError("--scheduler is for a folder or table of cases")
    return False


def run(job: str, data: Path | None, out: Path, **options: Any) -> CohortResult:
    """Ctrl+C and SIGTERM unwind the run, which stops its workers and writes the summary so far."""
    assert data
    try:
        with _stopping_once(), _shown() as (on_case, progress):
            return jobs.run_cohort(job, data, out, on_case=on_case, progress=progress, **options)
    except _Stopped as stopped:
        typer.echo("Stopped. Run the same command again to resume.", err=True)
        raise typer.Exit(128 + stopped.args[0]) from None


def finish(result: CohortResult, out: Path, *lines: str) -> NoReturn:
    """Exits with 1 if any case failed."""
    for one in result.failed:
        typer.echo(f"Failed: {one.case}: {one.cause}", err=True)
    total, failed = len(result.cases), len(result.failed)
    counts = [f"{total - failed} of {total} cases done"]
    counts += [f"{result.skipped} of them by an earlier run"] * bool(result.skipped)
    counts += [f"{failed} failed"] * bool(failed)
    if warned := sum(bool(one.warnings) for one in result.cases):
        counts.append(f"{warned} with warnings in summary.csv")
    if dismissed := sum(bool(one.figures.get("dismissed")) for one in result.cases):
        counts.append(f"{dismissed} with something dismissed")
    printing.show([", ".join(counts), *_estimates(result), *lines, result.about.get("scope", "")], out)
    raise typer.Exit(1 if failed else 0)


def _estimates(result: CohortResult) -> list[str]:
    from brainrl.jobs.cohorts import predictions_of

    if spec_of(result.job).table != PREDICTIONS_FILE:
        return []
    table = predictions_of(result)
    return [*table.lines, *(printing.WARNING + one for one in table.warnings[len(result.failed) :])]


class _Stopped(BaseException):
    """Not an `Exception`, which would count as one case's failure."""


@contextmanager
def _stopping_once() -> Iterator[None]:
    """A second signal must not cut short the cleaning up after the first."""

    def stop(number: int, frame: object) -> None:
        for one in before:
            signal.signal(one, signal.SIG_IGN)
        raise _Stopped(number)

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _shown() -> Iterator[tuple[Callable[[CaseEvent], None], Progress]]:
    """A bar with the time left on a terminal, and one line per case anywhere else."""
    if not sys.stderr.isatty():
        yield (lambda event: typer.echo(event, err=True)), (lambda update: None)
        return
    from rich import console, progress

    stderr = console.Console(stderr=True, markup=False, highlight=False)
    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[left]}"),
    )
    with progress.Progress("{task.description}", *columns, console=stderr) as bar:
        task = bar.add_task("listing", total=None, left="")

        def on_case(event: CaseEvent) -> None:
            if event.seconds_left is not None:
                bar.update(task, left=f"{timedelta(seconds=event.seconds_left)} left")
            if event.status == "failed":
                stderr.print(f"{event.case} failed")

        def show(update: Update) -> None:
            bar.update(task, description=update.stage, completed=update.done, total=update.total)

        yield on_case, show
