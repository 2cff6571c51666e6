"""Refuses one image as two sequences, even if it was saved again in another order, type or range."""

from itertools import combinations

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.study import GIVEN_TWICE, Study

_SAMPLES, _MIN_SAMPLES = 50_000, 1000
# Of the values' spread. Rounding to 8 bits stays below it, and the noise of a second scan does not.
_ROUNDING = 0.02


def check_no_copies(study: Study) -> None:
    for first, second in combinations(study.volumes, 2):
        if _is_same_image(study.volumes[first], study.volumes[second]):
            raise InputError(GIVEN_TWICE.format(first, second), about=study.describe(second))


def _is_same_image(first: Volume, second: Volume) -> bool:
    """Compared voxel by voxel, and place by place in the patient."""
    shape = first.array.shape
    drawn = np.random.default_rng(0).choice(first.array.size, min(first.array.size, _SAMPLES), replace=False)
    voxels = np.unravel_index(drawn, shape)
    ours = first.array[voxels]
    if second.array.shape == shape and _is_rescaled(ours, second.array[voxels]):
        return True
    if first.grid.matches(second.grid):
        return False
    places_ijk = second.grid.to_ijk(first.grid.to_ras_mm(np.transpose(voxels))).round().astype(int)
    shared = ((places_ijk >= 0) & (places_ijk < second.array.shape)).all(axis=1)
    return _is_rescaled(ours[shared], second.array[tuple(places_ijk[shared].T)])


def _is_rescaled(first: np.ndarray, second: np.ndarray) -> bool:
    """Zeros are left out: one of the two may be stripped of its skull."""
    pairs = np.array([first, second], float)
    pairs = pairs[:, (np.isfinite(pairs) & (pairs != 0)).all(axis=0)]
    if pairs.shape[1] < _MIN_SAMPLES:
        return False
    low, high = np.percentile(pairs, (2, 98), axis=1)
    if (low == high).any():
        return False
    ours, theirs = (pairs - low[:, None]) / (high - low)[:, None]
    return bool(np.abs(ours - theirs).max() < _ROUNDING)
