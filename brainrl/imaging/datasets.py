"""A case's study with its reference: a mask or boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PositiveFloat, TypeAdapter, ValidationError

from brainrl.errors import InputError
from brainrl.imaging.cases import BOXES_SUFFIX, Case
from brainrl.imaging.formats.io import own_name
from brainrl.imaging.geometry import Box, Grid, Volume, as_slices
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.masks import describe_mask, read_tumor_mask
from brainrl.imaging.preparing.prepare import PreparedStudy, prepare
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.reference import WHOLE_ONLY, Reference, label_map
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study

_Vector = tuple[float, float, float]


class _StoredBox(BaseModel, allow_inf_nan=False):
    center_ras_mm: _Vector
    size_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    axes_ras: tuple[_Vector, _Vector, _Vector] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


@dataclass(frozen=True, eq=False)
class LabelledCase:
    """`labels` lies on the study's grid. With `boxes`, it only fills those, as a reader drew them.

    `regions` are those of a tumor that `labels` knows, as in a `Reference`.
    """

    name: str
    study: PreparedStudy
    labels: np.ndarray
    boxes: Sequence[Box] | None = None
    regions: tuple[str, ...] = REGIONS

    @classmethod
    def of_mask(cls, name: str, study: PreparedStudy, mask: Reference, described: str) -> "LabelledCase":
        return cls(name, study, labels_on(mask, study.grid, described), regions=mask.regions)

    @classmethod
    def of_boxes(
        cls, name: str, study: PreparedStudy, boxes: Sequence[Box], described: str
    ) -> "LabelledCase":
        return cls(name, study, fill_boxes(boxes, study.grid, described), boxes, WHOLE_ONLY)

    @property
    def outlined(self) -> bool:
        return self.boxes is None


@hides_patient
def load_case(case: Case | Path, *, tumor_free: bool = False) -> LabelledCase:
    """Read and prepare a case, or its folder. With `tumor_free` it needs no reference, and none is read."""
    case = case if isinstance(case, Case) else Case(own_name(case), case)
    study = prepare(load_study(case.study))
    if tumor_free:
        return LabelledCase(case.name, study, np.zeros(study.grid.shape, np.uint8))
    path = case.reference()
    if path.name.endswith(BOXES_SUFFIX):
        return LabelledCase.of_boxes(case.name, study, read_boxes(path), str(path))
    return LabelledCase.of_mask(case.name, study, read_tumor_mask(path), describe_mask(path))


def labels_on(mask: Volume, grid: Grid, name: str) -> np.ndarray:
    values = np.minimum(label_map(mask, name).array, 255).astype(np.uint8)
    labels = resample(Volume(values, mask.affine), grid, nearest=True).array
    if not labels.any() and values.any():
        raise InputError("the mask lies outside the brain in these images", about=name)
    return np.ascontiguousarray(labels)


def read_boxes(path: Path) -> list[Box]:
    try:
        stored = TypeAdapter(list[_StoredBox]).validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"not a list of boxes ({error.errors()[0]['msg']})", about=path) from error
    return [Box(np.array(one.center_ras_mm), np.array(one.size_mm), np.array(one.axes_ras)) for one in stored]


def fill_boxes(boxes: Sequence[Box], grid: Grid, name: str = "the boxes") -> np.ndarray:
    labels = np.zeros(grid.shape, np.uint8)
    for number, box in enumerate(boxes, 1):
        bounds = grid.bounds_of(box).round().clip(0, grid.shape)
        if (bounds[0] >= bounds[1]).any():
            raise InputError(f"box {number} is empty or outside the brain; boxes are in RAS mm", about=name)
        labels[as_slices(bounds)] = 1
    return labels
