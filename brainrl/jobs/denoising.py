"""Denoise one image."""

import math
import os
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.formats.nifti import NIFTI_SUFFIXES
from brainrl.imaging.geometry import Volume
from brainrl.imaging.images import locate
from brainrl.imaging.study import ImageSource, check_image, load_volume
from brainrl.papers.volume_denoising import denoise_volume
from brainrl.progress import Progress, silent
from brainrl.results import Denoised
from brainrl.storage.staging import staged_output


def denoise(
    image: ImageSource,
    out: str | os.PathLike[str] | None = None,
    *,
    sigma: float | None = None,
    progress: Progress = silent,
) -> Denoised:
    """Remove noise from an MR image with the dual-tree complex wavelet transform.

    Args:
        image: A file, a DICOM series or a `Volume`, of any sequence, with or without the skull.
        out: A `.nii` or `.nii.gz` file to write the result to.
        sigma: The noise's standard deviation in the image's units. By default it is estimated.
        progress: Called as the job goes on.

    Raises:
        InputError: The image, `sigma` or `out` cannot be used.
    """
    if sigma is not None and not 0 < sigma < math.inf:
        raise InputError(f"sigma must be a positive number, not {sigma}")
    if out is not None and not Path(out).name.endswith(NIFTI_SUFFIXES):
        raise InputError("the output must be named *.nii or *.nii.gz", about=out)
    volume, stored = load_volume(image), None if isinstance(image, Volume) else locate(Path(image))
    check_image(volume, str(stored or "the image"))
    result = denoise_volume(volume, sigma, progress)
    if out is not None:
        with staged_output(Path(out).parent, stored.files if stored else ()) as staging:
            write_volume(result.volume, staging / Path(out).name)
    return result
