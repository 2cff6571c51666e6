"""Figures with their sample size and 95% confidence interval."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964
_RESAMPLES = 2000


class Estimate(TypedDict):
    value: float | None
    ci95: list[float] | None
    n: int


def proportion(successes: ArrayLike) -> Estimate:
    """The share of true values, with Wilson's interval. For independent trials."""
    outcomes = np.asarray(successes, bool)
    n = outcomes.size
    if n == 0:
        return Estimate(value=None, ci95=None, n=0)
    share = float(outcomes.mean())
    center = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(value=round(share, 4), ci95=[round(center - half, 4), round(center + half, 4)], n=n)


def mean(values: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """The mean, with a bootstrap interval that resamples whole patients."""
    sample = np.asarray(values, float)
    if sample.size == 0:
        return Estimate(value=None, ci95=None, n=0)
    _, groups = np.unique(np.arange(sample.size) if patients is None else patients, return_inverse=True)
    sums, counts = np.bincount(groups, sample), np.bincount(groups)
    draws = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    interval = np.percentile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [2.5, 97.5])
    ci95 = interval.round(4).tolist() if len(sums) > 1 else None
    return Estimate(value=round(float(sample.mean()), 4), ci95=ci95, n=sample.size)


def patient_weights(patients: ArrayLike) -> np.ndarray:
    """[resample, row]: how often each row is drawn with its patient. The first line is the sample itself."""
    names, patient_of_row = np.unique(patients, return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
    return np.vstack([np.ones(len(names)), drawn])[:, patient_of_row]
