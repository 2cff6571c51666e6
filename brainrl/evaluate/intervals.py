"""Figures with their sample size and 95% confidence interval."""

from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2000


class Estimate(TypedDict):
    value: float | None
    ci95: list[float] | None
    n: int


def proportion(successes: ArrayLike) -> Estimate:
    """The share of true values, with Wilson's interval. For independent trials."""
    from scipy import stats  # Slow to import, and scoring one study does not need it.

    outcomes = np.asarray(successes, bool)
    if outcomes.size == 0:
        return Estimate(value=None, ci95=None, n=0)
    bounds = stats.binomtest(int(outcomes.sum()), outcomes.size).proportion_ci(method="wilson")
    return Estimate(
        value=round(float(outcomes.mean()), 4), ci95=np.round(bounds, 4).tolist(), n=outcomes.size
    )


def mean(values: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """The mean, with a bootstrap interval that resamples whole patients."""
    sample = np.asarray(values, float)
    if sample.size == 0:
        return Estimate(value=None, ci95=None, n=0)
    _, groups = np.unique(np.arange(sample.size) if patients is None else patients, return_inverse=True)
    sums, counts = np.bincount(groups, sample), np.bincount(groups)
    # Drawn by index, not as `patient_weights`: the published intervals come from these draws.
    draws = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    ci95 = interval(sums[draws].sum(axis=1) / counts[draws].sum(axis=1)) if len(sums) > 1 else None
    return Estimate(value=round(float(sample.mean()), 4), ci95=ci95, n=sample.size)


def patient_weights(
    patients: ArrayLike, classes: np.ndarray | None = None, resamples: int = _RESAMPLES
) -> np.ndarray:
    """[resample, row]: how often each row is drawn with its patient. The first line is the sample itself.

    With `classes`, patients are drawn within their class, which keeps every class present however rare it is.
    """
    _, first_rows, patient_of_row = np.unique(patients, return_index=True, return_inverse=True)
    strata = np.zeros(len(first_rows)) if classes is None else classes[first_rows]
    drawn, rng = np.ones((resamples + 1, len(first_rows))), np.random.default_rng(0)
    for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True):
        drawn[1:, strata == stratum] = rng.multinomial(size, np.full(size, 1 / size), resamples)
    return drawn[:, patient_of_row]


def interval(draws: np.ndarray) -> list[float]:
    """The middle 95% of a figure's resamples."""
    return list(np.nanpercentile(draws, [2.5, 97.5]).round(4).tolist())
