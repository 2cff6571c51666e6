"""NIfTI and FreeSurfer files, read by nibabel: ITK fills a truncated file with zeros, and refuses a shear."""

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
from brainrl.imaging.formats.nifti_forms import affine_mm, forms_of
from brainrl.imaging.geometry import Volume

NIFTI_SUFFIXES = (".nii", ".nii.gz")
FREESURFER_SUFFIXES = (".mgz", ".mgh")
MAX_CHANNELS = 8
_MGH_ORIENTED = slice(28, 30)  # Where this flag is off, nibabel makes an orientation up.
_LABEL_INTENT = 1002
_MAX_DEFLATION = 1032  # No gzip stream unpacks to more times its size.
_MAX_FOOTER_BYTES = 2**20
_DAMAGE = (
    OSError, EOFError, ValueError, zlib.error, nibabel.filebasedimages.ImageFileError,
    nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError,
)  # fmt: skip


def is_nifti(path: Path) -> bool:
    """FreeSurfer's files count: they are opened as NIfTI images."""
    return path.name.lower().endswith(NIFTI_SUFFIXES + FREESURFER_SUFFIXES)


def read_nifti(path: Path, *, channels: bool = False) -> list[Volume]:
    """The file's one volume or, with `channels`, each volume of a 4D file."""
    with _opened(path) as (image, stream):
        count = math.prod(image.shape[3:]) if channels and math.prod(image.shape[3:]) <= MAX_CHANNELS else 1
        components = len(image.get_data_dtype().names or "v")
        shape = checked_shape(path, image.shape[:3] if count > 1 else image.shape, components)
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise InputError(NO_ORIENTATION, about=path)
        room = path.stat().st_size * (_MAX_DEFLATION if isinstance(stream, gzip.GzipFile) else 1)
        if math.prod(image.shape) * image.get_data_dtype().itemsize > room:
            raise EOFError
        array = np.asarray(image.dataobj).reshape((*shape, count), order="F")
        stream.read(_MAX_FOOTER_BYTES)  # Only at its end does gzip compare the checksum.
    affine, array = affine_mm(image.header), array.astype(array.dtype.newbyteorder("="), copy=False)
    if shape[2] == 1 and not affine[:3, 2].any():  # A single slice may be stored without a thickness.
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return [Volume(array[..., channel], affine, forms_of(image.header)) for channel in range(count)]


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


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The image with its voxels unread, and its stream. nibabel alone minds the letter case of a suffix."""
    suffix = path.suffix.lower()
    is_mgh = suffix in FREESURFER_SUFFIXES
    try:
        with gzip.open(path) if suffix in (".gz", ".mgz") else path.open("rb") as stream:
            start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
            stream.seek(0)
            files = {"image": nibabel.FileHolder(fileobj=stream)}
            yield (_mgh_image if is_mgh else _nifti_image)(start, files), stream
    except _DAMAGE as error:
        kind = "FreeSurfer" if is_mgh else "NIfTI"
        raise InputError(f"unreadable, it is truncated, damaged or not a {kind} file", about=path) from error


def _nifti_image(start: bytes, files: dict[str, Any]) -> Any:
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        if kind.header_class.may_contain_header(start):
            return kind.from_file_map(files, mmap=False)
    raise EOFError


def _mgh_image(start: bytes, files: dict[str, Any]) -> Any:
    try:
        stored = nibabel.MGHImage.from_file_map(files, mmap=False)
    except (nibabel.freesurfer.mghformat.MGHError, KeyError, TypeError) as error:
        raise EOFError from error
    shape = tuple(map(int, stored.shape))  # As 32-bit numbers, their product could overflow.
    image = nibabel.Nifti2Image(stored.dataobj.reshape(shape), None)
    if int.from_bytes(start[_MGH_ORIENTED], signed=True) > 0:
        image.set_sform(stored.affine, "scanner")
        image.set_qform(stored.affine, "scanner")
        image.header.set_xyzt_units("mm")
    return image
