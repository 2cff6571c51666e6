"""Progress bars for long jobs."""

from collections.abc import Iterator
from contextlib import contextmanager

from brainrl.progress import Progress, Update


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
