"""A study: the sequences of one examination, found by name or by tags, and checked."""

import os
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.dicom.lookup import check_one_patient
from brainrl.imaging.finding.layouts import candidates_in, find_sequences, unread_dicom
from brainrl.imaging.formats.io import check_file
from brainrl.imaging.formats.limits import NO_ORIENTATION
from brainrl.imaging.formats.nifti import is_declared_label_map, is_nifti
from brainrl.imaging.formats.nifti_forms import has_known_sides
from brainrl.imaging.geometry import Volume
from brainrl.imaging.images import StoredImage, locate, locate_mask, patients_in, read_images, series_in
from brainrl.imaging.masks import read_region
from brainrl.imaging.sequences import BRAIN_MASK, SEQUENCES, reference_sequence

MAX_EXTENT_MM = 600
GIVEN_TWICE = "one image is given as two sequences, both {} and {}; leave one of them out"
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")

ImageSource = str | os.PathLike[str] | Volume
"""A file, a DICOM folder, one file of a DICOM series, `FOLDER#SERIES`, `FILE#CHANNEL` or a `Volume`."""
StudySource = str | os.PathLike[str] | Mapping[str, ImageSource]
"""A case's folder or file, or an image for each sequence at hand and, if there is one, for `brain_mask`."""


@dataclass(frozen=True, eq=False)
class Study:
    """`images` tells where each volume, and the brain mask, was read from. `warnings` belong in a result."""

    volumes: dict[str, Volume]
    images: dict[str, StoredImage]
    brain_mask: Volume | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def reference_name(self) -> str:
        return reference_sequence(self.volumes)

    @property
    def reference(self) -> Volume:
        return self.volumes[self.reference_name]

    @property
    def is_dicom(self) -> bool:
        """Whether the reference image is a DICOM series, which a DICOM SEG can refer to."""
        return self.reference_name in self.images and self.images[self.reference_name].series is not None

    @property
    def files(self) -> list[Path]:
        """Every file that was read, which no output may replace."""
        return [path for image in self.images.values() for path in image.files]

    @property
    def inputs(self) -> dict[str, str]:
        """File names or series descriptions for a result, without folders or a patient's name."""
        names = [*self.volumes, *([] if self.brain_mask is None else [BRAIN_MASK])]
        return {
            name: self.nameless(self.images[name].label) if name in self.images else "in memory"
            for name in names
        }

    @property
    def checksums(self) -> dict[str, int]:
        """Of a sample of each sequence's voxels. With `corners_ras_mm`, they tell one study from another."""
        return {name: zlib.crc32(one.array[::3, ::3, ::3].tobytes()) for name, one in self.volumes.items()}

    @property
    def corners_ras_mm(self) -> dict[str, list[list[float]]]:
        """Where each sequence lies: its first voxel, and the end of each axis from there."""
        return {
            name: one.grid.to_ras_mm([(0, 0, 0), *np.diag(one.array.shape)]).round(2).tolist()
            for name, one in self.volumes.items()
        }

    def mask_files(self, mask: ImageSource | None) -> list[Path]:
        """The files of a mask of this study. A DICOM SEG of another patient or visit is refused."""
        if isinstance(mask, Volume | None):
            return []
        scanned = (self.images[name] for name in self.volumes if name in self.images)
        return list(locate_mask(Path(mask), scanned).files)

    def nameless(self, file_name: str) -> str:
        return nameless(file_name, self.images.values())

    def describe(self, sequence: str) -> str:
        """How an error message names a sequence."""
        return str(self.images.get(sequence, f"the {sequence} image"))


def load_study(source: StudySource) -> Study:
    sources = dict(source if isinstance(source, Mapping) else find_sequences(Path(source)))
    brain = sources.pop(BRAIN_MASK, None)
    if not sources or not set(sources) <= set(SEQUENCES):
        raise InputError(f"a study needs one or more of {', '.join(SEQUENCES)}; given: {list(sources)}")
    given = {name: sources[name] for name in SEQUENCES if name in sources}
    images = {name: locate(Path(one), name) for name, one in given.items() if not isinstance(one, Volume)}
    _check_headers(images)
    volumes, warnings = read_images(list(images.values()))
    read = dict(zip(images, volumes, strict=True))
    if not isinstance(brain, Volume | None):
        images[BRAIN_MASK] = locate_mask(Path(brain), images.values())
    if not isinstance(source, Mapping):
        warnings += _about_unread(Path(source))
    study = Study(
        {name: one if isinstance(one, Volume) else read[name] for name, one in given.items()},
        images,
        None if brain is None else _brain_mask(brain, str(images.get(BRAIN_MASK, "the brain mask"))),
        warnings,
    )
    for name, volume in study.volumes.items():
        check_image(volume, study.describe(name))
    return study


def _about_unread(source: Path) -> list[str]:
    """No file is named, since its name may be the patient's."""
    unknown = [one for one in candidates_in(source) if not one.role]
    warnings = [
        f"{one.series.label} was not read: its name tells no sequence." for one in unknown if one.series
    ]
    if count := sum(not one.series for one in unknown):
        warnings.append(
            "An image file was not read: its name tells no sequence."
            if count == 1
            else f"{count} image files were not read: their names tell no sequence."
        )
    if unread := ", ".join(unread_dicom(source)):
        warnings.append(
            f"The folder's image files were read, and not its DICOM series of {unread}. "
            "For those, give a folder that holds the DICOM files alone."
        )
    return warnings


def load_volume(source: ImageSource) -> Volume:
    """One image. For a mask, whose segments may have names, see `brainrl.imaging.masks`."""
    return source if isinstance(source, Volume) else read_images([locate(Path(source))])[0][0]


def nameless(label: str, images: Iterable[StoredImage]) -> str:
    """A file beside DICOM images, such as a mask, may be named for their patient."""
    is_named = any(one.is_named_in(label) for one in patients_in(images))
    return "a file named for the patient" if is_named and not label.startswith("DICOM series") else label


def _check_headers(images: dict[str, StoredImage]) -> None:
    check_one_patient(series_in(images.values()))
    for (first, image), (second, other) in combinations(images.items(), 2):
        if image.identity == other.identity:
            raise InputError(GIVEN_TWICE.format(first, second), about=image)
    for path in (image.path for image in images.values() if not image.series and image.path.is_file()):
        check_file(path)
        if path.suffix.lower() in _PICTURES:
            raise InputError(f"a picture, not an MRI volume; {NO_ORIENTATION}", about=path)
        if path.name.lower().endswith(".seg.nrrd") or (is_nifti(path) and is_declared_label_map(path)):
            raise InputError("a mask or label map, where an image is needed", about=path)


def _brain_mask(source: ImageSource, name: str) -> Volume:
    """Every label or segment counts. A map of probabilities counts from one half."""
    mask = read_region(source)
    inside = Volume(mask.array >= 0.5, mask.affine)
    if not inside.array.any():
        raise InputError("the brain mask is empty", about=name)
    _check_grid(inside, name)
    return inside


def check_image(volume: Volume, name: str) -> None:
    _check_grid(volume, name)
    if 1 in volume.array.shape and not has_known_sides(volume):  # A volume goes on, with no side named.
        raise InputError("its sform and qform disagree on which side is left; convert it again", about=name)
    low, high = np.fmin.reduce(volume.array, axis=None), np.fmax.reduce(volume.array, axis=None)
    if not low < high:
        cause = f"constant, every voxel is {low:g}" if np.isfinite(low) and low else "empty"
        raise InputError(f"the image is {cause}", about=name)


def _check_grid(volume: Volume, name: str) -> None:
    array, grid = volume.array, volume.grid
    if array.ndim != 3 or array.dtype.kind not in "buif":
        raise InputError("not a 3D image with one real value per voxel", about=name)
    if array.size == 0:
        raise InputError("the image has no voxels", about=name)
    if not np.isfinite(volume.affine).all() or grid.voxel_mm3 < 1e-9:
        raise InputError("the voxel spacing or orientation is invalid", about=name)
    if (extent_mm := (grid.spacing_mm * grid.shape).max()) > MAX_EXTENT_MM:
        raise InputError(f"spans {extent_mm:.0f} mm, over the limit of {MAX_EXTENT_MM} mm", about=name)
