"""Finds and removes a coil's bias field: the slow change in brightness across an image."""

from itertools import combinations_with_replacement

import numpy as np

from brainrl.imaging.geometry import Volume
from brainrl.imaging.resample import resample

_PROBE_MM, _N4_MM = 7, 6
_MIN_SAMPLES = 300
# How far a logarithm may lie from the trend and still count: wide at first, then one tissue's own spread.
_TOLERANCES = (0.4, 0.25, 0.15, 0.1, 0.1, 0.1)
_HEALTHY_SIGMAS = 2.5
# One level, so one cubic across the brain: a finer field begins to follow large tumors.
_N4_ITERATIONS = [30]


def _trend(values: np.ndarray, mask: np.ndarray, degree: int) -> np.ndarray:
    """A polynomial through the logarithms of the commonest tissue in `mask`, at every voxel."""
    axes = [np.ones(mask.shape), *np.meshgrid(*(np.linspace(-1, 1, n) for n in mask.shape), indexing="ij")]
    everywhere = np.array([np.prod(some, axis=0) for some in combinations_with_replacement(axes, degree)])
    terms, logs = everywhere[:, mask], np.log(values[mask].astype(float))
    weights = np.r_[np.median(logs), np.zeros(len(terms) - 1)]
    for tolerance in _TOLERANCES:
        trusted = terms * np.exp(-np.square((logs - weights @ terms) / tolerance))
        weights = np.linalg.lstsq(trusted @ terms.T, trusted @ logs, rcond=None)[0]
    return np.tensordot(weights, everywhere, 1)


def unevenness(values: np.ndarray, brain: np.ndarray) -> float:
    """The ratio of the 95th to the 5th percentile of a 1 mm image's smooth trend in the brain.

    It is 1 for an image that was shifted to below zero, where a field is no longer a factor.
    """
    every = (slice(None, None, _PROBE_MM),) * 3
    values, brain = values[every], brain[every]
    positive = brain & (values > 0)
    if np.count_nonzero(positive) < max(_MIN_SAMPLES, 0.95 * np.count_nonzero(brain)):
        return 1.0
    low, high = np.percentile(_trend(values, positive, 2)[positive], (5, 95))
    return float(np.exp(high - low))


def bias_field(image: Volume, brain: np.ndarray) -> np.ndarray:
    """N4's field for a 1 mm image. It is fitted to healthy-looking tissue, to spare a large tumor."""
    import SimpleITK as sitk  # Slow to import, and even images do not need it.

    grid = image.grid.isotropic(_N4_MM)
    coarse, share = (resample(Volume(one, image.affine), grid).array for one in (image.array, brain))
    inside = (share > 0.99) & (coarse > 0)
    if np.count_nonzero(inside) < _MIN_SAMPLES:  # A thin slab, or a brain with holes: each voxel's own part.
        coarse = resample(Volume(image.array * brain, image.affine), grid).array / share.clip(1e-3)
        inside = (share > share.max() / 2) & (coarse > 0)
    residuals = np.log(coarse[inside]) - _trend(coarse, inside, 2)[inside]
    inside[inside] = np.abs(residuals) <= _HEALTHY_SIGMAS * 1.48 * np.median(np.abs(residuals))
    # N4 takes small steps, and would need hundreds for a strong field: this gives it a start.
    start = _trend(coarse, inside, 1).astype(np.float32)
    picture = sitk.GetImageFromArray(np.where(inside, coarse / np.exp(start), np.float32(1)))
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(_N4_ITERATIONS)
    n4.SetNumberOfWorkUnits(1)  # Sums in one order, so that every run gives the same field.
    n4.Execute(picture, sitk.GetImageFromArray(inside.astype(np.uint8)))
    logs = start + sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(picture))
    return resample(Volume(np.exp(logs - logs[inside].mean()), grid.affine), image.grid).array
