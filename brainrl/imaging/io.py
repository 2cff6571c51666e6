"""Reading and writing single images."""

import gzip
import math
import re
import zlib
from pathlib import Path

import nibabel
import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import LPS_TO_RAS, Volume

NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")
MAX_VOXELS = 640**3
_NO_ORIENTATION = "the header has no orientation, so left cannot be told from right"
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for meters and microns.
_COMPRESSED_BODY = re.compile(
    rb"\nencoding: gz.*?\n\r?\n|\nCompressedData = True.*?ElementDataFile = LOCAL\r?\n", re.DOTALL
)
_HEADER_BYTES = 2**16


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES) and not path.name.startswith(".")


def read_volume(path: Path) -> Volume:
    """Read a NIfTI, NRRD or MetaImage file with one value per voxel."""
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not an image file' if path.is_dir() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    return _read_nifti(path) if path.name.lower().endswith(NIFTI_SUFFIXES) else _read_with_itk(path)


def write_volume(volume: Volume, path: Path, description: str = "") -> None:
    """Write a NIfTI file."""
    image = nibabel.Nifti1Image(volume.array, volume.affine, dtype=volume.array.dtype)
    image.header["descrip"] = description
    image.set_sform(volume.affine, code="scanner")
    image.set_qform(volume.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _read_nifti(path: Path) -> Volume:
    # nibabel, because ITK fills a truncated NIfTI file with zeros and refuses a sheared one.
    try:
        image = nibabel.load(path, mmap=False)
        if not isinstance(image, nibabel.Nifti1Image):
            raise InputError(f"{path}: not a NIfTI volume")
        shape = _checked_shape(path, image.shape, len(image.get_data_dtype().names or "v"))
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise InputError(f"{path}: {_NO_ORIENTATION}")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            opened = image.from_file_map({"image": nibabel.FileHolder(fileobj=stream)}, mmap=False)
            array = np.asarray(opened.dataobj).reshape(shape, order="F")
            stream.read(1)  # Only at its end does gzip compare the checksum.
    except (OSError, EOFError, ValueError, zlib.error, nibabel.filebasedimages.ImageFileError,
            nibabel.spatialimages.HeaderDataError) as error:  # fmt: skip
        raise InputError(f"{path}: unreadable, it is truncated, damaged or not a NIfTI file") from error
    affine = np.array(image.affine)
    affine[:3] *= _MM_PER_UNIT.get(int(image.header["xyzt_units"]) % 8, 1.0)
    return Volume(array, affine)


def _read_with_itk(path: Path) -> Volume:
    import SimpleITK as sitk  # Slow to import, and NIfTI studies do not need it.

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        shape = _checked_shape(path, reader.GetSize(), reader.GetNumberOfComponents())
        if reader.GetImageIOFromFileName(str(path)) == "NrrdImageIO" and not reader.HasMetaDataKey(
            "NRRD_space"
        ):
            raise InputError(f"{path}: {_NO_ORIENTATION}")
        _verify_checksum(path.read_bytes())
        image = reader.Execute()
    except (RuntimeError, zlib.error) as error:
        raise InputError(f"{path}: unreadable, it is truncated, damaged or not an image") from error
    dimensions = image.GetDimension()
    used = min(dimensions, 3)
    affine_lps = np.eye(4)
    axes = np.reshape(image.GetDirection(), (dimensions, dimensions)) * image.GetSpacing()
    affine_lps[:used, :used] = axes[:used, :used]
    affine_lps[:used, 3] = image.GetOrigin()[:used]
    return Volume(sitk.GetArrayFromImage(image).T.reshape(shape, order="F"), LPS_TO_RAS @ affine_lps)


def _verify_checksum(content: bytes) -> None:
    """ITK does not, and returns wrong voxels from a damaged NRRD or MetaImage file."""
    header = _COMPRESSED_BODY.search(content[:_HEADER_BYTES])
    if header and len(content) > header.end():
        zlib.decompress(content[header.end() :], wbits=zlib.MAX_WBITS | 32)


def _checked_shape(path: Path, shape: tuple[int, ...], components: int) -> tuple[int, ...]:
    if components > 1:
        raise InputError(f"{path}: a color (RGB) or vector image, where one value per voxel is needed")
    if math.prod(shape[3:]) > 1:
        raise InputError(f"{path}: holds {math.prod(shape[3:])} volumes, where one is needed")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{path}: {' x '.join(map(str, shape))} voxels is over the limit of 640 x 640 x 640")
    return (*shape, 1, 1)[:3]
