"""Simulated rough masks, as a hurried reader would paint them with a large brush."""

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import as_slices, mask_bounds

_CELL_MM = 2
_WOBBLE_CELLS = 4
_LARGEST_ERROR_MM = 5.0


def rough_mask(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A 1 mm `mask` without its detail, too tight or too wide, and a few millimeters off here and there."""
    rough = np.zeros(mask.shape, bool)
    if not mask.any():
        return rough
    window = as_slices((mask_bounds(mask) + np.array([[-12], [12]])).clip(0, mask.shape))
    cells = mask[window][::_CELL_MM, ::_CELL_MM, ::_CELL_MM]
    if cells.all() or not cells.any():
        return mask.copy()
    inward_mm = (ndimage.distance_transform_edt(cells) - ndimage.distance_transform_edt(~cells)) * _CELL_MM
    error_mm = min(_LARGEST_ERROR_MM, inward_mm.max() / 2)
    wobble = ndimage.gaussian_filter(rng.standard_normal(cells.shape), _WOBBLE_CELLS, mode="wrap")
    offset = 0.6 * (wobble - wobble.mean()) / (wobble.std() + 1e-9) + rng.uniform(-0.3, 1)
    painted = ndimage.gaussian_filter(inward_mm, error_mm / 3) + error_mm * offset > 0
    for axis in range(3):
        painted = painted.repeat(_CELL_MM, axis)
    rough[window] = painted[tuple(slice(size) for size in rough[window].shape)]
    return rough
