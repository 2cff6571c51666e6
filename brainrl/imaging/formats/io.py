"""Reading and writing single image files."""

import os
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.formats.itk_files import ITK_FORMATS, read_with_itk
from brainrl.imaging.formats.nifti import FREESURFER_SUFFIXES, NIFTI_SUFFIXES, is_nifti, read_nifti
from brainrl.imaging.formats.nifti_forms import as_nifti
from brainrl.imaging.geometry import Volume
from brainrl.imaging.reference import Reference
from brainrl.storage.inputs import check_is_file

IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, *FREESURFER_SUFFIXES, *ITK_FORMATS)


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES) and not path.name.startswith(".")


def stem_of(path: Path) -> str:
    """An image's name without `.nii.gz` and its like."""
    return path.name[: -len(".nii.gz")] if path.name.lower().endswith(".nii.gz") else path.stem


def entries(folder: Path, prefix: str = "") -> list[Path]:
    """What a folder holds, without hidden files, or what starts with `prefix` in any letter case."""
    try:
        names, prefix = os.listdir(folder), prefix.lower()  # noqa: PTH208  Thousands of `Path`s are slow.
    except OSError:  # A file, or a folder such as lost+found.
        return []
    return sorted(folder / name for name in names if name.lower().startswith(prefix) and name[0] != ".")


def entries_named(folder: Path, name: str) -> list[Path]:
    """In any letter case."""
    return [path for path in entries(folder, name) if len(path.name) == len(name)]


def own_name(folder: Path) -> str:
    """Also of "." and "..". A link keeps its own name, which is the one that the user gave the case."""
    return Path(os.path.normpath(folder.absolute())).name


def check_file(path: Path) -> None:
    check_is_file(path, "an image file")
    if path.stat().st_size == 0:
        raise InputError("the file is empty", about=path)


def read_volume(path: Path) -> Volume:
    """Read an image file with one value per voxel. `study.load_volume` also takes DICOM."""
    check_file(path)
    return read_nifti(path)[0] if is_nifti(path) else read_with_itk(path)[0][0]


def write_volume(volume: Volume, path: Path, description: str = "") -> None:
    """Write a NIfTI file that overlays the image whose grid `volume` has, in any program that opens that."""
    image = as_nifti(volume)
    image.header["descrip"] = volume.note if isinstance(volume, Reference) else description
    image.to_filename(path)
