"""Features of a region's form alone."""

import numpy as np

from brainrl.imaging.geometry import as_slices, mask_bounds
from brainrl.measure.radiomics.mesh import area_and_volume, diameters


def shape_features(region: np.ndarray, spacing_mm: np.ndarray) -> dict[str, float]:
    padded = np.pad(np.ascontiguousarray(region[as_slices(mask_bounds(region))]), 1)
    area_mm2, volume_mm3 = area_and_volume(padded, spacing_mm)
    diameter_mm, (row_mm, column_mm, slice_mm) = diameters(padded, spacing_mm)
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(_covariance_mm2(padded, spacing_mm)).clip(0))
    return {
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": column_mm,
        "Maximum2DDiameterRow": row_mm,
        "Maximum2DDiameterSlice": slice_mm,
        "Maximum3DDiameter": diameter_mm,
        "MeshVolume": volume_mm3,
        "MinorAxisLength": minor,
        "Sphericity": np.cbrt(36 * np.pi * volume_mm3**2) / area_mm2,
        "SurfaceArea": area_mm2,
        "SurfaceVolumeRatio": area_mm2 / volume_mm3,
        "VoxelVolume": np.count_nonzero(padded) * spacing_mm.prod(),
    }


def _covariance_mm2(region: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    indices = np.unravel_index(np.flatnonzero(region), region.shape)
    return np.cov(indices, bias=True) * np.outer(spacing_mm, spacing_mm)
