"""Volumes as SimpleITK images, for pyradiomics and for its way of resampling."""

import numpy as np
import SimpleITK as sitk

from brainrl.imaging.geometry import LPS_TO_RAS, Volume, translation


def as_itk(volume: Volume) -> sitk.Image:
    native = volume.array.astype(volume.array.dtype.newbyteorder("="), copy=False)
    image = sitk.GetImageFromArray(native.T)
    affine_lps, spacing_mm = LPS_TO_RAS @ volume.affine, volume.grid.spacing_mm
    image.SetSpacing(spacing_mm.tolist())
    image.SetOrigin(affine_lps[:3, 3].tolist())
    image.SetDirection((affine_lps[:3, :3] / spacing_mm).ravel().tolist())
    return image


def resample_with_itk(
    volume: Volume, start: np.ndarray, size: np.ndarray, spacing_mm: np.ndarray, interpolator: str | int
) -> Volume:
    """Sample `size` voxels from the fractional index `start` on. The data type stays, as in pyradiomics."""
    image = as_itk(volume)
    result = sitk.Resample(
        image,
        size.astype(int).tolist(),
        interpolator=getattr(sitk, interpolator) if isinstance(interpolator, str) else interpolator,
        outputOrigin=image.TransformContinuousIndexToPhysicalPoint(start.tolist()),
        outputSpacing=spacing_mm.tolist(),
        outputDirection=image.GetDirection(),
    )
    scaling = np.diag([*(spacing_mm / volume.grid.spacing_mm), 1])
    return Volume(sitk.GetArrayFromImage(result).T, volume.affine @ translation(start) @ scaling)
