"""Whether two classifiers differ on the same patients."""

import math

import numpy as np
from scipy import stats


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact two-sided p-value for equal accuracy. Only patients on whom the two disagree count."""
    wins, losses = (
        np.count_nonzero(first_right & ~second_right),
        np.count_nonzero(second_right & ~first_right),
    )
    return min(1.0, 2 * float(stats.binom.cdf(min(wins, losses), wins + losses, 0.5)))


def delong(positive: np.ndarray, first: np.ndarray, second: np.ndarray) -> float | None:
    """The two-sided p-value for equal AUC (DeLong 1988), or None without two patients on each side."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return None
    variance, differences = 0.0, []
    for side in (positive, ~positive):
        differences.append(_placements(first, side) - _placements(second, side))
        variance += differences[-1].var(ddof=1) / side.sum()
    gap = abs(differences[0].mean())
    return math.erfc(gap / math.sqrt(2 * variance)) if variance > 0 else float(gap == 0)


def _placements(scores: np.ndarray, side: np.ndarray) -> np.ndarray:
    """For each patient of `side`, the share of the other side that scores lower. A tie counts half."""
    return np.asarray((stats.rankdata(scores)[side] - stats.rankdata(scores[side])) / (~side).sum())
