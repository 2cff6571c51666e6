"""Hands a parameter file that asks for more than the standard features to pyradiomics."""

import logging

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.resample import resample
from brainrl.measure.radiomics.itk_images import as_itk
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
