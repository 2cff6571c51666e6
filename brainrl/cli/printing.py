"""What the commands print."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from brainrl.progress import Progress, Update

if TYPE_CHECKING:
    from brainrl.results import Result

WARNING = "Warning: "


def show(lines: Iterable[str], out: Path) -> None:
    typer.echo("\n".join(filter(None, [*lines, f"Written to {out}"])))


def show_result(result: "Result", out: Path, mark: str = "") -> None:
    show([*result.lines, *(mark + warning for warning in result.warnings), result.scope], out)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per stage on a terminal; one line per point of the learning curves anywhere else."""
    from rich import console, progress

    stderr = console.Console(stderr=True, markup=False, highlight=False)
    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("{task.fields[note]}"))
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=stderr, disable=not stderr.is_terminal) as bars:

        def show(update: Update) -> None:
            if update.stage not in tasks:
                tasks[update.stage] = bars.add_task(update.stage, note="")
            bars.update(tasks[update.stage], completed=update.done, total=update.total)
            if note := " ".join(
                f"{name} {value:.3g}" for name, value in update.metrics.items() if name != "step"
            ):
                bars.update(tasks[update.stage], note=note[:60])
                if not stderr.is_terminal:
                    stderr.print(f"{update.stage} {update.done}/{update.total}: {note}", soft_wrap=True)

        yield show


@contextmanager
def telling_what_is_kept() -> Iterator[None]:
    """Ends by naming the subfolders into which a command has moved earlier files."""
    log, handler = logging.getLogger("brainrl.storage"), _Names()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        if handler.names:
            typer.echo(f"What was there before is kept in {', '.join(sorted(handler.names))}")


class _Names(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.names.add(f"{vars(record)['kept_in']}/")
