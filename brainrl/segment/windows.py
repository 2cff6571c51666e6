"""The parts of a study that get outlined."""

import numpy as np

from brainrl.imaging.geometry import as_slices, bounds_overlap
from brainrl.imaging.labels import components

MARGIN_MM = 8


def windows_around(mask: np.ndarray, multiple: int) -> list[np.ndarray]:
    """Bounds that hold every piece of `mask` with a margin, and do not overlap.

    Their sides are multiples of `multiple`, unless the array is too small for that.
    """
    contents = [piece.bounds for piece in components(mask)]
    while True:
        windows = [_window(bounds, mask.shape, multiple) for bounds in contents]
        stacked = np.reshape(windows, (-1, 2, mask.ndim))
        pairs = np.argwhere(np.triu(bounds_overlap(stacked[:, None], stacked).all(axis=-1), 1))
        if not len(pairs):
            return windows
        pair = pairs[0]
        second, first = contents.pop(pair[1]), contents[pair[0]]
        contents[pair[0]] = np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def _window(bounds: np.ndarray, shape: tuple[int, ...], multiple: int) -> np.ndarray:
    size = np.minimum(-(-(bounds[1] - bounds[0] + 2 * MARGIN_MM) // multiple) * multiple, shape)
    low = ((bounds.sum(axis=0) - size) // 2).clip(0, shape - size)
    return np.array([low, low + size])


def pieces_touching(mask: np.ndarray, seed: np.ndarray, smallest: int = 0) -> np.ndarray:
    """The connected pieces of `mask` that reach into `seed`, and have `smallest` voxels or more."""
    kept = np.zeros(mask.shape, bool)
    for piece in components(mask, smallest):
        if seed[as_slices(piece.bounds)][piece.mask].any():
            kept[as_slices(piece.bounds)] |= piece.mask
    return kept
