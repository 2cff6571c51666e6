"""Denoising a whole scan as the user gave it: any size, orientation and slice thickness."""

import itertools

import numpy as np
from nibabel import orientations
from scipy import special

from brainrl.imaging.geometry import Volume, as_slices, mask_bounds
from brainrl.papers.denoise import denoise, noise_sigma
from brainrl.progress import Progress, silent, track
from brainrl.results import Denoised

# The transform is eight times the size of its input, so large scans go through in overlapping tiles.
_TILE, _OVERLAP = 128, 16
_THICK_SLICE_RATIO = 2.5
_FEWEST_SLICES = 8
_RAS_ORDER = orientations.axcodes2ornt("RAS")


def denoise_volume(volume: Volume, sigma: float | None = None, progress: Progress = silent) -> Denoised:
    """Voxels that are zero or not finite are background, and stay as they are."""
    # The transform is only nearly symmetric, so every storage order is first turned into the same one.
    order = orientations.io_orientation(volume.affine)
    given = orientations.apply_orientation(volume.array, order).astype(np.float32)
    spacing_mm = volume.grid.spacing_mm[np.argsort(order[:, 0])]
    inside = np.isfinite(given) & (given != 0)
    image = np.where(inside, given, np.float32(0))
    if sigma is None:
        sigma = noise_sigma(image, _with_signal(image, inside))
    flat = (spacing_mm > _THICK_SLICE_RATIO * spacing_mm.min()) | (np.array(image.shape) < _FEWEST_SLICES)
    result = image.copy()
    for tile, context in track(_tiles(mask_bounds(inside), flat), "denoise", progress):
        part = image[as_slices(context)]
        cleaned = denoise(np.atleast_1d(part.squeeze()), sigma).reshape(part.shape)
        result[as_slices(tile)] = cleaned[as_slices(tile - context[0])]
    if sigma and _is_magnitude(image):
        result[inside] = without_rician_bias(result[inside], sigma)
    restored = orientations.apply_orientation(
        np.where(inside, result, given), orientations.ornt_transform(_RAS_ORDER, order)
    )
    return Denoised(Volume(np.ascontiguousarray(restored), volume.affine, volume.forms), sigma)


def without_rician_bias(magnitude: np.ndarray, sigma: float) -> np.ndarray:
    """The signal whose noisy magnitude has this mean. Noise lifts dark tissue by up to 1.25 sigma."""
    signal = np.geomspace(1e-2, 1e3, 256)
    t = signal**2 / 4
    mean = np.sqrt(np.pi / 2) * ((1 + 2 * t) * special.i0e(t) + 2 * t * special.i1e(t))
    return np.maximum(magnitude - sigma * np.interp(magnitude / sigma, mean, mean - signal), 0)


def _is_magnitude(image: np.ndarray) -> bool:
    return bool(image.min() >= 0)


def _with_signal(image: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """In the air of a magnitude image, noise has only two thirds of its spread."""
    return image > image[inside].mean() / 2 if _is_magnitude(image) else inside


def _tiles(bounds: np.ndarray, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each tile's bounds, and those with its context. Along `flat` axes a tile is one slice."""
    sizes, overlap = np.where(flat, 1, _TILE), np.where(flat, 0, _OVERLAP)
    corners = np.array(list(itertools.product(*map(range, bounds[0], bounds[1], sizes))))
    return [
        (np.clip([low, low + sizes], *bounds), np.clip([low - overlap, low + sizes + overlap], *bounds))
        for low in corners
    ]
