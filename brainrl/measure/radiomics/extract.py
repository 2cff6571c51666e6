"""The features of one region of one image."""

from collections.abc import Callable
from functools import cache

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, as_slices, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.measure.radiomics.gray_levels import GrayLevels, histogram_features, intensity_features
from brainrl.measure.radiomics.names import column_name
from brainrl.measure.radiomics.neighbors import glcm_features, ngtdm_features
from brainrl.measure.radiomics.preprocess import corner_of, normalized, resampled, resegmented
from brainrl.measure.radiomics.settings import Parameters, RadiomicsSettings
from brainrl.measure.radiomics.shape import shape_features
from brainrl.measure.radiomics.size_matrices import gldm_features, glrlm_features, glszm_features

_OUTSIDE_TOLERANCE_VOXELS = 0.5


class RegionTooSmall(InputError):
    """A region is empty, or too small to have a texture."""


def placed_on(mask: Volume, grid: Grid) -> Volume:
    """A cropped mask on the part of `grid` that it covers, by its position in the patient."""
    reach = grid.bounds_of_grid(mask.grid)
    centers = grid.to_ijk(mask.grid.to_ras_mm(np.argwhere(mask.array))) if _leaves(reach, grid) else None
    if centers is not None and _leaves(np.array([centers.min(axis=0), centers.max(axis=0)]) + 0.5, grid):
        raise InputError(
            "the mask reaches outside the image: they are not of the same scan, or not registered"
        )
    return resample(mask, grid.crop(grid.overlap(mask.grid, margin=-0.01)), nearest=True)


def extract(
    image: Volume, region: Volume, parameters: Parameters, shapes: dict[bytes, dict[str, float]] | None = None
) -> dict[str, float]:
    """`region` is a boolean mask from `placed_on`. A feature that is not defined for it is NaN.

    `shapes` remembers the shapes of regions, which the sequences of one study share.
    """
    settings = parameters.setting
    _check_size(region.array, settings)
    if parameters.left_to_pyradiomics:
        from brainrl.measure.radiomics.itk import extract_with_pyradiomics  # Loads SimpleITK.

        return extract_with_pyradiomics(image, region, parameters)
    image, region = resampled(normalized(image, settings), region, settings)
    corner = corner_of(region, image)
    intensities = image.array[as_slices(np.array([corner, corner + region.array.shape]))]
    measured = resegmented(intensities, region.array, settings)
    _check_size(measured, settings)
    spacing_mm = image.grid.spacing_mm
    outline = measured if settings.resegmentShape else region.array
    measures = _intensity_measures(intensities, measured, spacing_mm, parameters)
    measures["shape"] = lambda: _remembered_shape(outline, spacing_mm, {} if shapes is None else shapes)
    row: dict[str, float] = {}
    for kind, names in parameters.features.items():
        values = measures[kind]()
        row |= {column_name(kind, name): float(values.get(name, np.nan)) for name in names}
    return row


def _intensity_measures(
    intensities: np.ndarray, region: np.ndarray, spacing_mm: np.ndarray, parameters: Parameters
) -> dict[str, Callable[[], dict[str, float]]]:
    settings, values = parameters.texture_settings, intensities[region]
    gray = cache(lambda: GrayLevels.of(values, region, settings))
    needs_bins = {"Entropy", "Uniformity"} & set(parameters.features.get("firstorder", ()))
    return {
        "firstorder": lambda: (
            intensity_features(values, spacing_mm.prod(), settings.voxelArrayShift)
            | (histogram_features(gray()) if needs_bins else {})
        ),
        "glcm": lambda: glcm_features(gray(), spacing_mm, settings),
        "gldm": lambda: gldm_features(gray(), settings),
        "glrlm": lambda: glrlm_features(gray(), spacing_mm, settings),
        "glszm": lambda: glszm_features(gray()),
        "ngtdm": lambda: ngtdm_features(gray(), settings),
    }


def _remembered_shape(
    region: np.ndarray, spacing_mm: np.ndarray, shapes: dict[bytes, dict[str, float]]
) -> dict[str, float]:
    key = np.append(spacing_mm, region.shape).tobytes() + np.packbits(region).tobytes()
    if key not in shapes:
        shapes[key] = shape_features(region, spacing_mm)
    return shapes[key]


def _leaves(bounds: np.ndarray, grid: Grid) -> bool:
    return bool(np.max([-bounds[0], bounds[1] - grid.shape]) > _OUTSIDE_TOLERANCE_VOXELS)


def _check_size(region: np.ndarray, settings: RadiomicsSettings) -> None:
    voxels, too_few = np.count_nonzero(region), settings.minimumROISize or 1
    if voxels <= too_few:
        raise RegionTooSmall(f"the region has {voxels} usable voxels; it needs over {too_few}")
    dimensions = np.count_nonzero(np.diff(mask_bounds(region), axis=0) > 1)
    if dimensions < settings.minimumROIDimensions:
        raise RegionTooSmall(
            f"the region spans {dimensions} of the {settings.minimumROIDimensions} dimensions that it needs"
        )
