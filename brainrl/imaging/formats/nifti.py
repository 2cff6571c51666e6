"""NIfTI files, read by nibabel: ITK fills a truncated file with zeros, and refuses a sheared one."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.formats.limits import NO_ORIENTATION, checked_shape
from brainrl.imaging.geometry import Grid, Volume

NIFTI_SUFFIXES = (".nii", ".nii.gz")
MAX_CHANNELS = 8
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for meters and microns.
_LABEL_INTENT = 1002
_MAX_DEFLATION = 1032  # No gzip stream unpacks to more times its size.
_SAME_PLACE_MM = 2
_DAMAGE = (
    OSError, EOFError, ValueError, zlib.error, nibabel.filebasedimages.ImageFileError,
    nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError,
)  # fmt: skip


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def read_nifti(path: Path, *, channels: bool = False) -> list[Volume]:
    """The file's one volume or, with `channels`, each volume of a 4D file."""
    with _opened(path) as (image, stream):
        count = math.prod(image.shape[3:]) if channels and math.prod(image.shape[3:]) <= MAX_CHANNELS else 1
        components = len(image.get_data_dtype().names or "v")
        shape = checked_shape(path, image.shape[:3] if count > 1 else image.shape, components)
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise InputError(f"{path}: {NO_ORIENTATION}")
        room = path.stat().st_size * (_MAX_DEFLATION if isinstance(stream, gzip.GzipFile) else 1)
        if math.prod(image.shape) * image.get_data_dtype().itemsize > room:
            raise EOFError
        array = np.asarray(image.dataobj).reshape((*shape, count), order="F")
        stream.read(1)  # Only at its end does gzip compare the checksum.
    affine = np.array(image.affine)
    affine[:3] *= _MM_PER_UNIT.get(int(image.header["xyzt_units"]) % 8, 1.0)
    if shape[2] == 1 and not affine[:3, 2].any():  # A single slice may be stored without a thickness.
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return [Volume(array[..., channel], affine) for channel in range(count)]


def count_volumes(path: Path) -> int:
    """From the header. Zero if it cannot be read."""
    try:
        with _opened(path) as (image, _):
            return math.prod(image.shape[3:])
    except InputError:
        return 0


def is_declared_label_map(path: Path) -> bool:
    with _opened(path) as (image, _):
        return int(image.header["intent_code"]) == _LABEL_INTENT


def orientation_warnings(path: Path) -> list[str]:
    """A header can place its voxels twice. The standard prefers the sform, but ITK often takes the qform."""
    with _opened(path) as (image, _):
        if not (image.header["sform_code"] and image.header["qform_code"]):
            return []
        try:
            sform, qform = image.header.get_sform(), image.header.get_qform()
        except (ValueError, nibabel.spatialimages.HeaderDataError):
            return []  # No program can use such a qform.
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T * (*image.shape, 1, 1)[:3]).astype(float)
    first, second = (Grid((1, 1, 1), affine).to_ras_mm(corners) for affine in (sform, qform))
    if (apart_mm := np.linalg.norm(first - second, axis=1).max()) <= _SAME_PLACE_MM:
        return []
    swaps_sides = sform[0, :3] @ qform[0, :3] < 0 or np.linalg.det(sform) * np.linalg.det(qform) < 0
    how = "on which side is left and which is right" if swaps_sides else f"by up to {apart_mm:.0f} mm"
    return [
        f"{path.name}: its sform and qform disagree {how}. The sform was used; "
        f"a viewer may use the qform{', so check the sides' * bool(swaps_sides)}."
    ]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The image with its voxels unread, and its stream. nibabel alone minds the letter case of a suffix."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
            kinds = (nibabel.Nifti1Image, nibabel.Nifti2Image)
            kind = next((one for one in kinds if one.header_class.may_contain_header(start)), None)
            if kind is None:
                raise EOFError
            stream.seek(0)
            yield kind.from_file_map({"image": nibabel.FileHolder(fileobj=stream)}, mmap=False), stream
    except _DAMAGE as error:
        raise InputError(f"{path}: unreadable, it is truncated, damaged or not a NIfTI file") from error
