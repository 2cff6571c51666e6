"""A NIfTI header places its voxels twice, by its sform and its qform. Programs differ in which they take."""

import itertools
from typing import Any

import nibabel
import numpy as np

from brainrl.imaging.geometry import SCANNER_FORMS, Forms, Volume, transform_points
from brainrl.imaging.resample import resample

_FIELDS = (
    "sform_code", "srow_x", "srow_y", "srow_z", "qform_code", "quatern_b", "quatern_c", "quatern_d",
    "qoffset_x", "qoffset_y", "qoffset_z", "pixdim", "xyzt_units",
)  # fmt: skip
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for meters and microns.
_ROUNDING_MM, _HARMLESS_MM = 0.1, 2


def forms_of(header: Any) -> Forms:
    return {name: header[name].tolist() for name in _FIELDS}


def affine_mm(header: Any) -> np.ndarray:
    """The sform if there is one, as the standard says, and else the qform."""
    affine = np.array(header.get_best_affine())
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return affine


def apart_mm(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> float:
    """The most that two affines disagree on where a voxel lies."""
    corners = list(itertools.product(*((0, length) for length in (*shape, 1, 1)[:3])))
    return float(np.linalg.norm(transform_points(first - second, corners), axis=1).max())


def has_known_sides(volume: Volume) -> bool:
    """False if its file has two forms that swap left and right: nothing tells which of them is true.

    They do if one mirrors the other, or is turned about by over 135 degrees. Registration does neither.
    """
    if not (forms := _both_forms(volume)):
        return True
    sform, qform = forms
    ours, theirs = sform[0, :3], qform[0, :3]
    is_reversed = ours @ theirs < -0.7 * np.linalg.norm(ours) * np.linalg.norm(theirs)
    return not (is_reversed or np.linalg.det(sform) * np.linalg.det(qform) < 0)


def orientation_warnings(volume: Volume) -> list[str]:
    """For a volume from a NIfTI file."""
    forms = _both_forms(volume)
    if not forms or (distance_mm := apart_mm(*forms, volume.array.shape)) <= _HARMLESS_MM:
        return []
    how = f"by up to {distance_mm:.0f} mm"
    if not has_known_sides(volume):
        how = "on which side is left, so no side is named"
    return [f"An image's sform and qform disagree {how}. Positions are given by the sform."]


def as_nifti(volume: Volume) -> Any:
    """With the very forms of the file that its grid came from; on another grid, with that file's codes."""
    header = _header(volume)
    if apart_mm(affine_mm(header), volume.affine, volume.array.shape) < _ROUNDING_MM:
        return nibabel.Nifti1Image(volume.array, None, header, dtype=volume.array.dtype)
    square, qform_code = volume.grid.unsheared(), int(header["qform_code"])
    # A qform cannot hold a shear, and ITK and Slicer refuse a file that has one in its sform alone. So what
    # belongs to a file that they can open is resampled, and an array from elsewhere keeps its voxels.
    if np.abs((square.affine - volume.affine)[:3, :3] * square.shape).max() >= _ROUNDING_MM:
        if volume.forms and qform_code:
            volume = resample(volume, square, nearest=volume.array.dtype.kind != "f")
        else:
            qform_code = 0
    image = nibabel.Nifti1Image(volume.array, volume.affine, dtype=volume.array.dtype)
    image.set_sform(volume.affine, int(header["sform_code"]))
    image.set_qform(volume.affine, qform_code)
    image.header.set_xyzt_units("mm")
    return image


def _both_forms(volume: Volume) -> tuple[np.ndarray, np.ndarray] | None:
    """The sform and the qform, if a program could use either."""
    header = _header(volume)
    if not (header["sform_code"] and header["qform_code"]):
        return None
    try:
        return header.get_sform(), header.get_qform()
    except (ValueError, nibabel.spatialimages.HeaderDataError):
        return None


def _header(volume: Volume) -> Any:
    header = nibabel.Nifti1Header()
    for name, value in (volume.forms or SCANNER_FORMS).items():
        header[name] = value
    return header
