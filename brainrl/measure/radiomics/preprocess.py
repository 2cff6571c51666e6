"""pyradiomics' steps between reading and measuring: normalizing, resampling and resegmenting."""

import math

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.formats.limits import MAX_VOXELS
from brainrl.imaging.geometry import Volume, as_slices, mask_bounds
from brainrl.measure.radiomics.settings import RadiomicsSettings


def normalized(image: Volume, settings: RadiomicsSettings) -> Volume:
    """Z-scores over the whole image, background included."""
    if not settings.normalize:
        return image
    array = image.array.astype(float)
    finite = np.isfinite(array)
    known = array if finite.all() else array[finite]
    mean, spread = known.mean(), known.std(ddof=1)
    if not spread > 0:
        raise InputError("the image is constant, so it cannot be normalized")
    array = (array - mean) * (1 / spread)
    if settings.removeOutliers:
        array = array.clip(-settings.removeOutliers, settings.removeOutliers)
    return Volume(array * settings.normalizeScale, image.affine)


def resampled(image: Volume, region: Volume, settings: RadiomicsSettings) -> tuple[Volume, Volume]:
    """Both around the region, on a grid of the wanted spacing that starts at the image's first corner.

    `region` is a part of the image's own grid. So is the region that is returned.
    """
    if settings.resampledPixelSpacing is None or settings.interpolator is None:
        return image, region
    old_mm, wanted_mm = image.grid.spacing_mm, np.array(settings.resampledPixelSpacing)
    bounds = mask_bounds(region.array) + corner_of(region, image)
    new_mm = np.where((wanted_mm == 0) | (bounds[1] - bounds[0] == 1), old_mm, wanted_mm)
    if np.allclose(old_mm, new_mm):
        return image, region
    ratio = old_mm / new_mm
    first = np.floor((bounds[0] - 0.5) * ratio - settings.padDistance).clip(0)
    last = np.ceil((bounds[1] - 0.5) * ratio + settings.padDistance)
    size = np.minimum(last, np.ceil(image.array.shape * ratio) - 1) - first + 1
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"resampledPixelSpacing {wanted_mm.tolist()} makes over 640 x 640 x 640 voxels")
    start = 0.5 * (new_mm - old_mm) / old_mm + first / ratio
    whole_region = np.zeros(image.array.shape, np.uint8)
    whole_region[as_slices(bounds)] = region.array[as_slices(mask_bounds(region.array))]

    from brainrl.measure.radiomics.itk import resample_with_itk  # SimpleITK is slow to import.

    new_image = resample_with_itk(image, start, size, new_mm, settings.interpolator)
    mask = resample_with_itk(Volume(whole_region, image.affine), start, size, new_mm, "sitkNearestNeighbor")
    return new_image, Volume(mask.array > 0, mask.affine)


def corner_of(part: Volume, whole: Volume) -> np.ndarray:
    """The index in `whole` of the first voxel of `part`."""
    return np.rint(whole.grid.to_ijk(part.affine[:3, 3])).astype(int)


def resegmented(intensities: np.ndarray, region: np.ndarray, settings: RadiomicsSettings) -> np.ndarray:
    """The region without the voxels outside `resegmentRange`, and without those that hold no number."""
    if intensities.dtype.kind == "f":
        region = region & np.isfinite(intensities)
    if settings.resegmentRange is None or not region.any():
        return region
    limits, values = np.sort(settings.resegmentRange), intensities[region]
    if settings.resegmentMode == "relative":
        limits = limits * values.max()
    elif settings.resegmentMode == "sigma":
        limits = values.mean() + limits * values.std()
    low, high = [*limits, np.inf][:2]
    return region & (intensities >= low) & (intensities <= high)
