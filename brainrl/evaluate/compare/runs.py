"""The runs of a comparison. Each finished one is kept in a file, so none is ever done twice."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.parallel import WorkerLost, run_each
from brainrl.progress import Progress, Update, silent
from brainrl.storage.files import write_json
from brainrl.storage.staging import staged_output

_STAGE = "Runs"


@dataclass(frozen=True, eq=False)
class ComparisonRun:
    """`settings` spells out all that `work` depends on, apart from the data and the seed."""

    name: str
    seed: int
    settings: str
    work: Callable[[Progress], dict[str, Any]]

    @property
    def file_name(self) -> str:
        return f"{hashlib.sha256(self.settings.encode()).hexdigest()[:12]}-seed{self.seed}.json"


Finisher = Callable[[Sequence[ComparisonRun], Path], dict[str, list[dict[str, Any]]]]
"""`finish_runs`, with its workers chosen."""


def finish_runs(
    runs: Sequence[ComparisonRun], folder: Path, workers: int, scheduler: str | None, progress: Progress
) -> dict[str, list[dict[str, Any]]]:
    """Do the runs that `folder` lacks. Returns all results by name, in the order of `runs`."""
    missing = {run.file_name: run for run in runs if not (folder / run.file_name).exists()}
    done, lost = len(runs) - len(missing), []

    def tick() -> None:
        progress(Update(_STAGE, done, len(runs)))

    tick()
    is_here = workers == 1 and not scheduler
    work = methodcaller("work", partial(_without_curves, progress) if is_here else silent)
    outcomes = run_each(work, missing.values(), workers=workers, scheduler=scheduler, waiting=tick)
    with closing(outcomes) as finished:
        for one in finished:
            if isinstance(one.error, WorkerLost):
                lost.append(f"{one.item.name}, seed {one.item.seed}: {one.error}")
            elif one.error:  # Bad data or settings would fail the other runs too, each after its minutes.
                raise one.error
            else:
                with staged_output(folder) as staging:
                    write_json(staging / one.item.file_name, one.result)
            done += 1
            tick()
    if lost:
        raise InputError(f"{lost[0]}; run again, with fewer workers, to finish the {len(lost)} lost")
    results: dict[str, list[dict[str, Any]]] = {}
    for run in runs:
        results.setdefault(run.name, []).append(_read(folder / run.file_name))
    return results


def _without_curves(progress: Progress, update: Update) -> None:
    progress(replace(update, metrics={}))


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError("damaged; delete it, and that run is done again", about=path) from error
