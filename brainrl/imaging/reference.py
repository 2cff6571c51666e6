"""A tumor mask with the regions that it knows, and how a plain label map is read as one."""

import gzip
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, as_slices
from brainrl.imaging.labels import (
    EDEMA,
    ENHANCING,
    NECROSIS,
    PART_LABELS,
    PART_TITLES,
    REGIONS,
    components,
    is_whole_if_alone,
    known_regions,
    region_masks,
    segments_of,
)
from brainrl.messages import Message, Private

WHOLE_ONLY, CORE_ONLY = REGIONS[:1], REGIONS[1:]
NOTE_START = "BrainRL regions: "
NEEDS_WHOLE = (
    "has a mask of the whole tumor, which the boxes enclose; a mask without edema is a core alone, so give "
    "it one label if it is all of the tumor"
)
_OLDER_ENHANCING = 4
_NIFTI_DESCRIPTION = slice(148, 228)
# In a parcellation, nine of ten neighbors share their label. In an 8-bit MRI, under half do.
_FEW_LABELS, _LEAST_ALIKE = 16, 0.6
_NOT_ONE_PART = re.compile(r"whole|\bwt\b|flair", re.IGNORECASE)
# Two BraTS sets of 2024 give label 4 another meaning. A glioma's time points from 100 are after treatment.
_TREATED_NAME = re.compile(r"brats-gli-\d{5}-1\d\d(?!\d)", re.IGNORECASE)
_PEDIATRIC_NAME = re.compile(r"brats-ped-\d{5}", re.IGNORECASE)
_TREATED_LABELS = np.array([0, NECROSIS, EDEMA, ENHANCING, 0], np.uint8)  # 4 is the resection cavity.
_PEDIATRIC_LABELS = np.array([0, ENHANCING, NECROSIS, NECROSIS, EDEMA], np.uint8)  # 3 is a cyst.


@dataclass(frozen=True, eq=False)
class Reference(Volume):
    """Labels 1 non-enhancing core, 2 edema and 3 enhancing tumor, which are right about `regions` only.

    A tumor that is not divided has edema's label. A region that is known and has no voxel is absent.
    """

    regions: tuple[str, ...] = field(kw_only=True)

    @classmethod
    def of(cls, labels: Volume, regions: tuple[str, ...]) -> "Reference":
        return cls(labels.array, labels.affine, labels.forms, regions=regions)

    @property
    def masks(self) -> dict[str, np.ndarray]:
        return {region: mask for region, mask in region_masks(self.array).items() if region in self.regions}

    @property
    def note(self) -> str:
        """For a NIfTI file's description, from which `regions` is read back. Labels alone may not tell."""
        return NOTE_START + " ".join(self.regions)

    def like(self, labels: Volume) -> "Reference":
        """This mask after it was moved, cropped or resampled to `labels`."""
        return Reference.of(labels, self.regions)


def regions_text(regions: Collection[str]) -> str:
    return " and ".join(f"the {PART_TITLES[region]}" for region in REGIONS if region in regions)


def as_reference(mask: Volume, name: str = "the mask") -> Reference:
    """A plain label map, in BraTS's numbers. One label is the whole tumor; no edema means a core alone."""
    if isinstance(mask, Reference):
        return mask
    array = label_map(mask, name).array
    values = labels_in(array)
    if len(values) == 1 or _numbers_lesions(array, values):
        return Reference.of(replace(mask, array=(array > 0) * np.uint8(EDEMA)), WHOLE_ONLY)
    if max(values, default=0) > _OLDER_ENHANCING or {ENHANCING, _OLDER_ENHANCING} <= values:
        cause = f"the label {max(values)}" if max(values) > _OLDER_ENHANCING else "both the labels 3 and 4"
        raise InputError(
            f"has {cause}, so its numbers do not tell the tumor's parts; give 1 non-enhancing core, "
            "2 edema and 3 enhancing tumor, one label for the whole tumor, or named segments",
            about=name,
        )
    regions = CORE_ONLY if NECROSIS in values and EDEMA not in values else REGIONS
    return Reference.of(replace(mask, array=np.minimum(array, ENHANCING).astype(np.uint8)), regions)


def noted_regions(path: Path) -> tuple[str, ...]:
    """The regions that a NIfTI file of ours states. Any other file states none."""
    if not (path.name.lower().endswith((".nii", ".nii.gz")) and path.is_file()):
        return ()
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        note = file.read(_NIFTI_DESCRIPTION.stop)[_NIFTI_DESCRIPTION].rstrip(b"\0").decode("latin-1")
    return tuple(region for region in REGIONS if note.startswith(NOTE_START) and region in note.split())


def of_label_file(mask: Volume, file_name: str, noted: tuple[str, ...], name: str) -> Reference:
    """A plain label map whose file may have `noted` its regions, or tell another numbering by its name."""
    mask = label_map(mask, name)
    values = labels_in(mask.array)
    # Some editors keep the header, so the note counts only while the labels fit it, and were not merged to 1.
    if noted and values <= set(segments_of(noted)) and (noted != REGIONS or values != {NECROSIS}):
        return Reference.of(mask, noted)
    if mask.array.max(initial=0) == 4:
        for pattern, labels in ((_TREATED_NAME, _TREATED_LABELS), (_PEDIATRIC_NAME, _PEDIATRIC_LABELS)):
            if pattern.match(file_name):
                return Reference.of(replace(mask, array=labels[mask.array]), REGIONS)
    if _PEDIATRIC_NAME.match(file_name):
        # The set of 2023 has the same names and the plain numbering. Without a 4, only the whole is certain.
        mask = replace(mask, array=mask.array > 0)
    return as_reference(mask, name)


def of_segments(labels: Volume, parts: Mapping[str, str | int], name: str) -> Reference:
    """`labels` was painted from segments. `parts` has each one's name, with its part or else its number."""
    named = {part for part in parts.values() if isinstance(part, str) and part in PART_LABELS}
    vague = [one for one, part in parts.items() if part == "whole" and not _NOT_ONE_PART.search(one)]
    if vague and named == {"whole", "edema", "necrosis"}:
        raise InputError(
            Message.of(
                "beside edema and non-enhancing core, the segment {name} could be the "
                "whole tumor, its core or its enhancing part; name it so",
                name=Private(f"'{vague[0]}'", "named as tumor"),
            ),
            about=name,
        )
    if not named or any(isinstance(part, int) for part in parts.values()):
        return as_reference(labels, name)
    if named == {"necrosis"} and all(is_whole_if_alone(one) for one in parts if parts[one] in named):
        return Reference.of(replace(labels, array=(labels.array > 0) * np.uint8(EDEMA)), WHOLE_ONLY)
    return Reference.of(labels, known_regions(named))


def label_map(mask: Volume, name: str) -> Volume:
    """The mask with an integer type. An image in its place is refused."""
    array = mask.array
    if array.ndim != 3 or array.dtype.kind not in "buif":
        raise InputError("not a 3D label map", about=name)
    array = np.nan_to_num(array, posinf=0, neginf=0) if array.dtype.kind == "f" else array
    values = np.unique(array[array != 0]).astype(float)
    if (values.round() < 0).any() or (np.abs(values - values.round()) > 0.01).any():
        raise InputError("not a label map, its values are not whole numbers from 0 up", about=name)
    whole_numbers = np.rint(array) if array.dtype.kind == "f" else array
    array = whole_numbers.astype(np.min_scalar_type(round(values.max(initial=0))), copy=False)
    if len(values) > _FEW_LABELS and _alike_share(array) < _LEAST_ALIKE:
        raise InputError(f"an image with {len(values)} gray values, where a mask is needed", about=name)
    return Volume(array, mask.affine, mask.forms)


def labels_in(array: np.ndarray) -> set[int]:
    return set(np.unique(array[array != 0]).tolist())


def _alike_share(array: np.ndarray) -> float:
    """Of the pairs of neighbors outside the background, the share with one value."""
    inside, alike, pairs = (array != 0) & (array != array.flat[0]), 0, 0
    for axis in range(3):
        values, marked = array.swapaxes(0, axis), inside.swapaxes(0, axis)
        paired = marked[1:] & marked[:-1]
        alike += int(np.count_nonzero(paired & (values[1:] == values[:-1])))
        pairs += int(np.count_nonzero(paired))
    return alike / pairs if pairs else 1.0


def _numbers_lesions(array: np.ndarray, values: set[int]) -> bool:
    """Whether the labels count lesions from 1. The parts of a tumor touch each other, and these do not."""
    return len(values) == max(values, default=-1) and all(
        np.ptp(array[as_slices(piece.bounds)][piece.mask]) == 0 for piece in components(array > 0)
    )
