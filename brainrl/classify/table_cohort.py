"""A cohort from a table of features."""

import numpy as np

from brainrl.classify.cohort import Cohort, labelled
from brainrl.classify.leakage import copies_outcome, is_bookkeeping, is_row_counter
from brainrl.classify.measuring import origin_of
from brainrl.classify.outcomes import Outcomes
from brainrl.classify.records import Records
from brainrl.classify.settings import Recipe
from brainrl.classify.table_features import read_measured
from brainrl.errors import InputError
from brainrl.storage.tables.table import words

_ROLES = ("grade", "survival_days", "event", "age")
_OUTCOME_OR_ID, _COPY, _TEXT, _CONSTANT = "outcome_or_id", "copies_outcome", "text_or_empty", "constant"


def training_cohort(task: str, records: Records, recipe: Recipe) -> Cohort:
    """Every column of numbers is a feature, unless it could give the answer away."""
    records, outcomes, warnings = labelled(task, records, fewest_per_class=2)
    table = records.table
    roles = {table.find(getattr(records.columns, role) or role) for role in _ROLES} | {records.case_column}
    roles |= {found[1] for found in map(records.find, _ROLES) if found and found[0] is table}
    measured: dict[str, np.ndarray] = {}
    left_out: dict[str, list[str]] = {}
    for name in table.columns:
        if name in roles or words(name)[:1] == ["diagnostics"]:
            continue
        if is_bookkeeping(name):
            left_out.setdefault(_OUTCOME_OR_ID, []).append(name)
            continue
        values = table.numbers_unless_text(name)
        if cause := _reason_to_leave_out(name, values, outcomes, recipe):
            left_out.setdefault(cause, []).append(name)
        elif values is not None:
            measured[name] = values
    warnings += [f"column {name} copies the outcome, and is not used" for name in left_out.get(_COPY, [])]
    warnings += [
        f"column {name} is an outcome or an id, and is not used" for name in left_out.get(_OUTCOME_OR_ID, [])
    ]
    if not measured and not (task == "survival" and records.find("age")):
        raise InputError(
            "; ".join(["no column of numbers is left as a feature", *warnings[-3:]]), about=table.name
        )
    return Cohort(task, records.cases, measured, records.ages(), outcomes, recipe, None, left_out, warnings)


def held_out_cohort(task: str, records: Records, columns: list[str], recipe: Recipe) -> Cohort:
    """The columns of a trained model, for the rows whose class is known."""
    records, outcomes, warnings = labelled(task, records, fewest_per_class=1)
    measured = read_measured(records.table, columns, recipe)
    return Cohort(task, records.cases, measured, records.ages(), outcomes, recipe, warnings=warnings)


def _reason_to_leave_out(
    name: str, values: np.ndarray | None, outcomes: Outcomes, recipe: Recipe
) -> str | None:
    if values is None:
        return _TEXT
    if is_row_counter(values):
        return _OUTCOME_OR_ID
    # Having no enhancing part is a finding, however well it tells the grade.
    if copies_outcome(values, outcomes, gaps_are_normal=origin_of(name, recipe)[1] != "whole"):
        return _COPY
    return _CONSTANT if np.nanmin(values) == np.nanmax(values) else None
