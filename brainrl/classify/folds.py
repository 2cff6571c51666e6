"""Folds that keep each patient's rows together."""

import numpy as np


def patient_folds(classes: np.ndarray, patients: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Patients are dealt out class by class, so every fold gets its share of each.

    There are fewer than `count` folds only if there are fewer patients.
    """
    _, first_rows, patient_of_row = np.unique(patients, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    dealt = shuffled[np.argsort(classes[first_rows][shuffled], kind="stable")]
    return (np.argsort(dealt) % count)[patient_of_row]


def balancing_weights(classes: np.ndarray, count: int) -> np.ndarray:
    """A weight for each class that makes all count alike, with a mean of one over the rows."""
    sizes = np.bincount(classes, minlength=count)
    return len(classes) / (np.count_nonzero(sizes) * np.maximum(sizes, 1))
