"""Labelled people and their features, ready to be split: for grade, survival and dementia alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from brainrl.classify.outcomes import UNKNOWN, Outcomes, outcome_role, read_outcomes
from brainrl.classify.records import Records
from brainrl.classify.settings import Recipe
from brainrl.errors import InputError

AGE = "age"
_NAMED_IN_A_WARNING = 5
Augmenter = Callable[[int, int], dict[str, float]]
"""Measures the images of a row or, for a number above 0, that altered copy of them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort(Outcomes):
    """One row per case. `features` is [row, feature], and `rows` index the cohort that these came from."""

    task: str
    cases: np.ndarray
    patients: np.ndarray
    ages: np.ndarray
    feature_names: list[str]
    features: np.ndarray
    rows: np.ndarray
    warnings: list[str]

    @classmethod
    def of(cls, task: str, records: Records, **fields: Any) -> Self:
        """Of records that are all labelled."""
        cases, rows = np.array(records.cases), np.arange(len(records.table))
        fields = {"ages": records.ages(), "warnings": records.warnings, **fields}
        return cls(task=task, cases=cases, rows=rows, **vars(read_outcomes(task, records)), **fields)

    @property
    def patient_counts(self) -> dict[str, int]:
        return {name: len(set(self.patients[self.classes == n])) for n, name in enumerate(self.class_names)}

    def only(self, names: list[str]) -> Self:
        position = {name: index for index, name in enumerate(self.feature_names)}
        return replace(self, feature_names=names, features=self.features[:, [position[one] for one in names]])


@dataclass(frozen=True, eq=False, kw_only=True)
class RadiomicsCohort(Cohort):
    """`augment` is there if there are images. `left_out` has the columns that are no features, by cause."""

    recipe: Recipe
    augment: Augmenter | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)


def labelled(task: str, records: Records, fewest_per_class: int) -> Records:
    """The rows whose class is certain, with warnings about the others."""
    outcomes, cases = read_outcomes(task, records), np.array(records.cases)
    known = outcomes.classes != UNKNOWN
    for row in np.flatnonzero(known & (cases == "")):
        raise records.table.cell_error(records.case_column, row, "is empty; every row needs its case")
    censored = np.zeros_like(known) if outcomes.days is None else ~known & ~np.isnan(outcomes.days)
    records.warn_of(~known & ~censored, f"rows have no {task}, and are left out")
    records.warn_of(censored, "rows were censored before their class was certain, and are left out")
    counts = {name: len(set(cases[outcomes.classes == n])) for n, name in enumerate(outcomes.class_names)}
    table, column = records.need(outcome_role(task))
    present = [name for name, count in counts.items() if count]
    if len(present) < 2:
        found = f"a single class, {present[0]}" if present else "no case with a known class"
        raise InputError(f"column {column} has {found}; it needs {' and '.join(counts)}", about=table.name)
    for name in (name for name, count in counts.items() if count < fewest_per_class):
        raise InputError(
            f"class {name} has {counts[name]} cases; it needs {fewest_per_class} or more", about=table.name
        )
    return records.take(known)


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_IN_A_WARNING
    return ", ".join(names[:_NAMED_IN_A_WARNING]) + (f" and {more} more" if more > 0 else "")
