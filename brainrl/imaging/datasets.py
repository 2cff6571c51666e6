"""Folders of labelled cases, and their split by patient."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PositiveFloat, TypeAdapter, ValidationError

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Grid, Volume, as_slices
from brainrl.imaging.io import is_image, read_volume
from brainrl.imaging.prepare import PreparedStudy, prepare
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import MASK
from brainrl.imaging.study import files_by_role, load_study

BOXES_SUFFIX = "_boxes.json"
VALIDATION_SHARE = 0.15
# A second examination of one person: BIDS sessions, BraTS time points, OASIS and UCSF follow-ups.
_VISIT = re.compile(r"_ses-[a-z0-9]+|(?<=^brats-[a-z]{3}-\d{5})-\d{3}$|_mr\d$|_fu\d+d$", re.IGNORECASE)

_Vector = tuple[float, float, float]


class _StoredBox(BaseModel, allow_inf_nan=False):
    center_ras_mm: _Vector
    size_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    axes_ras: tuple[_Vector, _Vector, _Vector] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


@dataclass(frozen=True, eq=False)
class LabelledCase:
    """`labels` lies on the study's grid. With `boxes`, it only fills those, as a reader drew them."""

    name: str
    study: PreparedStudy
    labels: np.ndarray
    boxes: Sequence[Box] | None = None

    @property
    def outlined(self) -> bool:
        return self.boxes is None


def case_folders(data: Path) -> list[Path]:
    """The case folders in `data`, or `data` itself if it is one."""
    if not data.is_dir():
        raise InputError(f"{data}: no such folder")
    folders = [data] if files_by_role(data) else sorted(filter(files_by_role, data.glob("[!.]*/")))
    if not folders:
        raise InputError(f"{data}: no case folders here; each needs images such as <case>_t1ce.nii.gz")
    for other in sorted(set(data.glob("[!.]*/")) - set(folders)) if folders != [data] else []:
        if any(map(is_image, other.rglob("*"))):
            raise InputError(f"{other}: has images, but none directly in it is named for a sequence")
    return folders


def patient_of(folder: Path) -> str:
    return _VISIT.sub("", folder.name).lower()


def split_by_patient(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Training and validation cases. The split depends on the names alone, so every task shares it."""
    patients = sorted({patient_of(one) for one in folders}, key=lambda p: hashlib.sha256(p.encode()).digest())
    if len(patients) < 2:
        raise InputError(f"{folders[0].parent}: training needs two or more patients, one of them to validate")
    held_out = set(patients[: max(1, round(VALIDATION_SHARE * len(patients)))])
    return (
        [folder for folder in folders if patient_of(folder) not in held_out],
        [folder for folder in folders if patient_of(folder) in held_out],
    )


def reference_file(folder: Path) -> Path:
    """The case's mask or, failing that, its file of boxes."""
    found = files_by_role(folder).get(MASK) or sorted(folder.glob(f"*{BOXES_SUFFIX}"))
    if len(found) != 1:
        cause = f"several references ({', '.join(one.name for one in found)})" if found else "no reference"
        raise InputError(f"{folder}: {cause}; it needs one <case>_seg.nii.gz or <case>{BOXES_SUFFIX}")
    return found[0]


def load_case(folder: Path, *, tumor_free: bool = False) -> LabelledCase:
    """Read and prepare a case. With `tumor_free` it needs no reference, and any mask in it is not read."""
    study = prepare(load_study(folder))
    if tumor_free:
        return LabelledCase(folder.name, study, np.zeros(study.grid.shape, np.uint8))
    path = reference_file(folder)
    if path.name.endswith(BOXES_SUFFIX):
        boxes = read_boxes(path)
        return LabelledCase(folder.name, study, fill_boxes(boxes, study.grid, str(path)), boxes)
    return LabelledCase(folder.name, study, labels_on(read_volume(path), study.grid, str(path)))


def labels_on(mask: Volume, grid: Grid, name: str) -> np.ndarray:
    values = np.nan_to_num(mask.array) if mask.array.dtype.kind == "f" else mask.array
    if values.min() < 0 or (values.dtype.kind == "f" and np.abs(values - values.round()).max() > 0.01):
        raise InputError(f"{name}: not a label map, its values are not whole numbers from 0 up")
    whole_numbers = np.minimum(values.round() if values.dtype.kind == "f" else values, np.uint8(255))
    labels = resample(Volume(whole_numbers.astype(np.uint8), mask.affine), grid, nearest=True).array
    if not labels.any() and values.any():
        raise InputError(f"{name}: the mask lies outside the brain in these images")
    return np.ascontiguousarray(labels)


def read_boxes(path: Path) -> list[Box]:
    try:
        stored = TypeAdapter(list[_StoredBox]).validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path}: not a list of boxes ({error.errors()[0]['msg']})") from error
    return [Box(np.array(one.center_ras_mm), np.array(one.size_mm), np.array(one.axes_ras)) for one in stored]


def fill_boxes(boxes: Sequence[Box], grid: Grid, name: str = "the boxes") -> np.ndarray:
    labels = np.zeros(grid.shape, np.uint8)
    for number, box in enumerate(boxes, 1):
        bounds = grid.bounds_of(box).round().clip(0, grid.shape)
        if (bounds[0] >= bounds[1]).any():
            raise InputError(f"{name}: box {number} is empty or outside the brain; boxes are in RAS mm")
        labels[as_slices(bounds)] = 1
    return labels
