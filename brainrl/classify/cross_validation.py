"""Repeated cross-validation by patient, with the same folds for every method that is compared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from brainrl.classify.cohort import Cohort
from brainrl.errors import InputError
from brainrl.progress import Progress, Update

Method = tuple[str, str]
"""A section of the report, and a name within it."""
OWN: Method = ("own", "")
"""The method under test."""
Answers = Iterable[tuple[Method, np.ndarray]]
"""Each method's probabilities for the test rows, as [row, class]."""
SomeCohort = TypeVar("SomeCohort", bound=Cohort)
_STAGE = "cross-validation"


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """`probabilities` are [repeat, row, class], and `folds` [repeat, row]."""

    probabilities: dict[Method, np.ndarray]
    folds: np.ndarray


def cross_validate(
    cohort: SomeCohort,
    answers: Callable[[SomeCohort, SomeCohort, int, Progress], Answers],
    fold_count: int,
    repeats: int,
    seed: int,
    progress: Progress,
) -> OutOfFold:
    """`answers` gets the training rows, the test rows and the split's number. A method must answer all."""
    classes, count = cohort.classes, len(cohort.class_names)
    folds = np.array([patient_folds(classes, cohort.patients, fold_count, seed + n) for n in range(repeats)])
    splits = [(repeat, row == fold) for repeat, row in enumerate(folds) for fold in np.unique(row)]
    if any(len(set(classes[~unseen])) < count for _, unseen in splits):
        raise InputError(
            "cross-validation needs two or more people in each class, once each person's rows are merged"
        )
    found: dict[Method, np.ndarray] = {}
    for done, (repeat, unseen) in enumerate(splits):

        def tick(_: Update, done: int = done) -> None:
            progress(Update(_STAGE, done, len(splits)))

        for method, probabilities in answers(cohort.take(~unseen), cohort.take(unseen), done, tick):
            found.setdefault(method, np.full((*folds.shape, count), np.nan))[repeat, unseen] = probabilities
            tick(Update(_STAGE))
    progress(Update(_STAGE, len(splits), len(splits)))
    return OutOfFold({method: one for method, one in found.items() if not np.isnan(one).any()}, folds)


def patient_folds(classes: np.ndarray, patients: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Patients are dealt out class by class, so every fold gets its share of each.

    There are fewer than `count` folds only if there are fewer patients.
    """
    _, first_rows, patient_of_row = np.unique(patients, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    dealt = shuffled[np.argsort(classes[first_rows][shuffled], kind="stable")]
    return (np.argsort(dealt) % count)[patient_of_row]


def balancing_weights(classes: np.ndarray, count: int, balanced: bool = True) -> np.ndarray:
    """A weight for each class that makes all count alike, with a mean of one over the rows; or else ones."""
    sizes = np.bincount(classes, minlength=count)
    return len(classes) / (np.count_nonzero(sizes) * np.maximum(sizes, 1)) if balanced else np.ones(count)
