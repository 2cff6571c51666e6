"""What needs SimpleITK: pyradiomics' way of resampling, and pyradiomics itself for non-standard features."""

import logging

import numpy as np
import SimpleITK as sitk

from brainrl.errors import InputError
from brainrl.imaging.geometry import LPS_TO_RAS, Volume, translation
from brainrl.imaging.resample import resample
from brainrl.measure.radiomics.settings import Parameters

_HOW_TO_INSTALL = (
    "on Python 3.11 run `pip install setuptools wheel` and `pip install --no-build-isolation "
    "pyradiomics==3.0.1`; in Slicer, add the SlicerRadiomics extension"
)


def extract_with_pyradiomics(image: Volume, region: Volume, parameters: Parameters) -> dict[str, float]:
    try:
        from pykwalify.errors import PyKwalifyException
        from radiomics.featureextractor import RadiomicsFeatureExtractor
    except ImportError as error:
        wanted = ", ".join(parameters.left_to_pyradiomics)
        raise InputError(f"pyradiomics is needed for {wanted}: {_HOW_TO_INSTALL}") from error
    for library in ("radiomics", "pykwalify"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    content = parameters.model_dump(exclude_unset=True, exclude={"voxelSetting"})
    content["setting"] = {**content.get("setting", {}), "label": 1, "additionalInfo": False}
    mask = resample(Volume(region.array.view(np.uint8), region.affine), image.grid, nearest=True)
    try:
        values = RadiomicsFeatureExtractor(content).execute(as_itk(image), as_itk(mask))
    except (PyKwalifyException, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"pyradiomics: {' '.join(str(error).split())}") from error
    # pyradiomics skips a filter that lacks a setting or a package, and only logs it.
    for name in parameters.imageType.keys() - {"Original"}:
        if not any(column.replace("-", "").startswith(name.lower()) for column in values):
            raise InputError(f"pyradiomics made no {name} image: check its settings (LoG needs sigma)")
    return {name: float(value) for name, value in values.items()}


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
