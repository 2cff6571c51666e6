"""Labelled patients as a matrix of features, ready to be split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from brainrl.classify.outcomes import UNKNOWN, Outcomes, read_outcomes
from brainrl.classify.records import Records
from brainrl.classify.results import CLASSES
from brainrl.classify.settings import Recipe
from brainrl.errors import InputError

AGE = "age"
_NAMED_IN_A_WARNING = 5


@dataclass(frozen=True, eq=False)
class Cohort:
    """One row per case. `measured` holds its columns, without the age.

    `augment(row, copy)` measures an altered copy of that row's images, if there are images. `patients` has
    each row's patient, where more than the case's name tells it. `doubts` has, for a trained model's images,
    why each row's mask may be no tumor.
    """

    task: str
    cases: list[str]
    measured: Mapping[str, np.ndarray]
    ages: np.ndarray
    outcomes: Outcomes
    recipe: Recipe
    augment: Callable[[int, int], dict[str, float]] | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    patients: Sequence[str] = ()
    doubts: Sequence[str | None] = ()


def labelled(task: str, records: Records, fewest_per_class: int) -> tuple[Records, Outcomes, list[str]]:
    """The rows whose class is certain, their outcomes, and warnings about the others."""
    outcomes, cases = read_outcomes(task, records), np.array(records.cases)
    known = outcomes.classes != UNKNOWN
    for row in np.flatnonzero(known & (cases == "")):
        raise records.table.cell_error(records.case_column, row, "is empty; every row needs its case")
    censored = np.zeros_like(known) if outcomes.days is None else ~known & ~np.isnan(outcomes.days)
    causes = {f"have no {task}": ~known & ~censored, "were censored before their class was certain": censored}
    warnings = [
        f"{rows.sum()} of {len(rows)} rows {cause}, and are left out"
        for cause, rows in causes.items()
        if rows.any()
    ]
    counts = {name: len(set(cases[outcomes.classes == number])) for number, name in enumerate(CLASSES[task])}
    table, column = records.need("grade" if task == "grade" else "survival_days")
    present = [name for name, count in counts.items() if count]
    if len(present) < 2:
        found = f"a single class, {present[0]}" if present else "no case with a known class"
        raise InputError(f"column {column} has {found}; it needs {' and '.join(counts)}", about=table.name)
    for name in (name for name, count in counts.items() if count < fewest_per_class):
        raise InputError(
            f"class {name} has {counts[name]} cases; it needs {fewest_per_class} or more", about=table.name
        )
    return records.take(known), outcomes.take(known), warnings


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_IN_A_WARNING
    return ", ".join(names[:_NAMED_IN_A_WARNING]) + (f" and {more} more" if more > 0 else "")
