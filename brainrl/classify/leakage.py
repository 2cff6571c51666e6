"""Keeps the answer out of the features, and each patient within one fold."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.stats import rankdata
from sklearn.neighbors import radius_neighbors_graph

from brainrl.classify.cross_validation import balancing_weights
from brainrl.classify.measuring import origin_of
from brainrl.classify.model import NormalScores
from brainrl.classify.outcomes import Outcomes, read_outcomes
from brainrl.classify.records import Records
from brainrl.classify.settings import Recipe
from brainrl.imaging.cases import patient_of
from brainrl.storage.tables.table import spelling, words

_OUTCOME_WORDS = {
    "grade", "survival", "surv", "os", "pfs", "event", "dead", "death", "died", "deceased", "alive",
    "censored", "censor", "vital", "outcome", "followup", "diagnosis", "hgg", "lgg",
}  # fmt: skip
_OUTCOME_NAMES = {"label", "class", "target", "y", "status", "days", "time", "prediction", "followupdays"}
_ID_WORDS = {"id", "uid", "mrn", "unnamed", "accession"}
_ID_NAMES = {"case", "patient", "subject", "index", "row", "no", "number", "fold", "split"}
_ROLES = ("grade", "survival_days", "event", "age")
_OUTCOME_OR_ID, _COPY = "outcome_or_id", "copies_outcome"
_FEW_VALUES = 6
_FEWEST_PATIENTS = 10
_NEAR_COPY = 0.95
_FEWEST_FEATURES_TO_MATCH = 5
_SAME_PATIENT_DISTANCE = 0.08


def usable_columns(
    task: str, records: Records, recipe: Recipe
) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
    """Every column of numbers that cannot give the answer away; and the other columns, by cause."""
    table, outcomes = records.table, read_outcomes(task, records)
    roles = {table.find(getattr(records.columns, role) or role) for role in _ROLES} | {records.case_column}
    roles |= {found[1] for found in map(records.find, _ROLES) if found and found[0] is table}
    measured, left_out = {}, defaultdict(list)
    for name in (one for one in table.columns if one not in roles and words(one)[:1] != ["diagnostics"]):
        if is_bookkeeping(name):
            left_out[_OUTCOME_OR_ID].append(name)
        elif (values := table.numbers_unless_text(name)) is None:
            left_out["text_or_empty"].append(name)
        elif is_row_counter(values):
            left_out[_OUTCOME_OR_ID].append(name)
        # Having no enhancing part is a finding, however well it tells the grade.
        elif copies_outcome(values, outcomes, gaps_are_normal=origin_of(name, recipe)[1] != "whole"):
            left_out[_COPY].append(name)
        elif np.nanmin(values) == np.nanmax(values):
            left_out["constant"].append(name)
        else:
            measured[name] = values
    for cause, text in {_COPY: "copies the outcome", _OUTCOME_OR_ID: "is an outcome or an id"}.items():
        records.warnings.extend(f"column {name} {text}, and is not used" for name in left_out.get(cause, []))
    return measured, dict(left_out)


def is_bookkeeping(name: str) -> bool:
    """Whether a column's name marks an outcome or an id. `glcm_Id`, the inverse difference, is a feature."""
    parts = set(words(name))
    if "glcm" in parts:
        return False
    return bool(parts & (_OUTCOME_WORDS | _ID_WORDS)) or spelling(name) in _OUTCOME_NAMES | _ID_NAMES


def is_row_counter(values: np.ndarray) -> bool:
    """Whole numbers that rise down the table. In a table sorted by class, they give the class away."""
    steps = np.diff(values)
    return bool(
        (steps >= 0).all() and (values % 1 == 0).all() and np.count_nonzero(steps) >= _FEWEST_PATIENTS
    )


def copies_outcome(values: np.ndarray, outcomes: Outcomes, gaps_are_normal: bool) -> bool:
    """Whether a column tells the class, or the days survived, better than a measurement plausibly could."""
    known = ~np.isnan(values)
    if not gaps_are_normal and _codes_classes(known.astype(int), outcomes.classes):
        return True
    values, classes = values[known], outcomes.classes[known]
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return False
    if len(distinct) <= min(_FEW_VALUES, len(values) // 2):
        return _codes_classes(codes, classes)
    if len(values) < _FEWEST_PATIENTS or np.ptp(classes) == 0:
        return False
    days = None if outcomes.days is None else outcomes.days[known]
    if days is not None and abs(np.corrcoef(rankdata(values), rankdata(days))[0, 1]) >= _NEAR_COPY:
        return True
    in_order = classes[np.argsort(values)]
    separates = np.count_nonzero(np.diff(in_order)) == len(set(classes)) - 1
    enough = np.unique(classes, return_counts=True)[1].min() >= 2 * _FEWEST_PATIENTS
    return bool((separates and enough) or abs(np.corrcoef(values, classes)[0, 1]) >= _NEAR_COPY)


def patient_numbers(cases: Sequence[str], features: np.ndarray) -> np.ndarray:
    """One number per patient. Rows share it by their case, by a case's visits, or by being near copies."""
    names = [patient_of(case) for case in cases]
    _, first_rows, groups = np.unique(names, return_index=True, return_inverse=True)
    rows = np.arange(len(cases))
    links = csr_array((np.ones(len(rows)), (rows, first_rows[groups])), shape=(len(rows), len(rows)))
    scores = NormalScores.fit(features).transform(features)
    varied = [len(np.unique(column)) > _FEW_VALUES for column in scores.T]
    if sum(varied) >= _FEWEST_FEATURES_TO_MATCH:
        radius = _SAME_PATIENT_DISTANCE * np.sqrt(sum(varied))
        links = links + csr_array(radius_neighbors_graph(scores[:, varied], radius))
    return np.asarray(csgraph.connected_components(links, directed=False)[1])


def _codes_classes(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a column of a few values names the classes, or marks one of them exactly."""
    for target in (classes, *(classes == one for one in np.unique(classes))):
        if np.ptp(target := target.astype(int)) == 0:
            continue
        weights = balancing_weights(target, target.max() + 1)[target]
        agreement = np.zeros((codes.max() + 1, target.max() + 1))
        np.add.at(agreement, (codes, target), weights)
        if agreement.max(axis=1).sum() >= _NEAR_COPY * weights.sum():
            return True
    return False
