"""Figures whose 95% intervals allow for both sources of chance: the patients and the training seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from brainrl.evaluate.intervals import interval, patient_weights, proportion

_SHARES = ("success", "iou", "balanced_accuracy", "auc", "concordance_index")

Resampled = Mapping[str, np.ndarray]
"""By figure, [seed, resample]. Resample 0 is the sample itself, and every variant meets the same ones."""


def resampled_means(runs: Sequence[Mapping[str, Sequence[Any]]]) -> Resampled:
    """From each seed's scores of the same episodes. Whole patients are resampled."""
    weights = patient_weights(runs[0]["patient"]).T
    means = {}
    for name in (name for name in runs[0] if name != "patient"):
        values = np.array([run[name] for run in runs], float)
        with np.errstate(invalid="ignore"):
            means[name] = (np.nan_to_num(values) @ weights) / (~np.isnan(values) @ weights)
    return means


def summarize(own: Resampled, reference: Resampled, patients: int) -> dict[str, Any]:
    """Each figure and, except for the reference itself, its paired `difference`: own less reference."""
    figures = {}
    for name, values in own.items():
        limits = (0, 1 if name in _SHARES else np.inf)
        figures[name] = estimate(values, patients, limits)
        if name == "success" and (np.all(values == 0) or np.all(values == 1)):
            # Every resample of a unanimous share is unanimous, so Wilson's interval stands in.
            figures[name]["ci95"] = proportion(np.full(patients, values[0, 0]))["ci95"]
        if own is not reference and name in reference:
            figures[name]["difference"] = estimate(values - reference[name], patients)
    return figures


def estimate(
    resampled: np.ndarray, patients: int, limits: tuple[float, float] = (-np.inf, np.inf)
) -> dict[str, Any]:
    """The mean over seeds. Each resample of patients is shifted by a draw of that mean's own error.

    Resampling three seeds would give far too narrow an interval, so that error follows Student's t.
    """
    by_seed, draws = resampled[:, 0], resampled[:, 1:].mean(axis=0)
    if np.isnan(by_seed).any():
        return {"value": None, "ci95": None, "n": patients, "by_seed": []}
    if len(by_seed) > 1:
        quantiles = (np.random.default_rng(0).permutation(len(draws)) + 0.5) / len(draws)
        draws = draws + stats.sem(by_seed) * stats.t.ppf(quantiles, len(by_seed) - 1)
    return {
        "value": round(float(by_seed.mean()), 4),
        "ci95": np.clip(interval(draws), *limits).tolist() if patients > 1 else None,
        "n": patients,
        "by_seed": by_seed.round(4).tolist(),
    }
