"""Labelled hippocampus cases: label 1 is the left side, and 2 the right."""

import re
from collections.abc import Sequence

import numpy as np

from brainrl.bilateral.images import is_single_slice, read_t1
from brainrl.bilateral.results import LEFT, NAMES, RIGHT
from brainrl.bilateral.settings import KINDS
from brainrl.errors import InputError
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import LabelledCase, labels_on
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import describe_mask, read_mask
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.privacy import hides_patient, hiding_patient
from brainrl.progress import Progress, track

_SIDE_WORDS = {LEFT: {"left", "l", "lh", "lt"}, RIGHT: {"right", "r", "rh", "rt"}}
_FREESURFER = {LEFT: 17, RIGHT: 53}
_STRAY_SHARE = 0.25


def read_reference(case: Case) -> Volume:
    return read_mask(case.reference(), side_named, "left hippocampus or right hippocampus")


@hides_patient
def reference_labels(case: Case, study: PreparedStudy) -> np.ndarray:
    return side_labels(read_reference(case), study, describe_mask(case.reference()))


def side_named(segment: str) -> int | None:
    """Other structures, as in a whole-brain parcellation, are left out."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", segment).lower()))
    sides = [label for label, names in _SIDE_WORDS.items() if words & names]
    if words - _SIDE_WORDS[LEFT] - _SIDE_WORDS[RIGHT] and not any(
        word.startswith(("hip", "hc")) for word in words
    ):
        return None if "segment" in words or "label" in words else 0
    return sides[0] if len(sides) == 1 else None


def side_labels(mask: Volume, study: PreparedStudy, name: str) -> np.ndarray:
    """A reference on the study's grid. It may also have FreeSurfer's 17 and 53, or one label for both."""
    labels = labels_on(mask, study.grid, name)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist()) - {0}
    sides = _hemispheres(study)
    if len(values) == 1 and sides is not None and _lies_on_both(sides[labels > 0]):
        return (labels > 0) * sides
    if values & set(_FREESURFER.values()):
        labels = np.select([labels == value for value in _FREESURFER.values()], [*_FREESURFER]).astype(
            np.uint8
        )
    elif not values <= set(NAMES):
        raise InputError(
            f"has the label {max(values)}, where 1 is the left and 2 the right hippocampus", about=name
        )
    for label, side in NAMES.items():
        if sides is not None and _share_beyond(sides[labels == label], label) > _STRAY_SHARE:
            raise InputError(f"label {label} must be the {side}, but lies on the other side", about=name)
    return labels


def _hemispheres(study: PreparedStudy) -> np.ndarray | None:
    """Each voxel's side, if the study shows both."""
    if study.center_ras_mm is None:
        return None
    is_left = np.arange(study.grid.shape[0]) < study.grid.to_ijk(study.center_ras_mm)[0]
    return np.broadcast_to(np.where(is_left, LEFT, RIGHT).astype(np.uint8)[:, None, None], study.grid.shape)


def _share_beyond(sides: np.ndarray, label: int) -> float:
    return np.count_nonzero(sides != label) / max(len(sides), 1)


def _lies_on_both(sides: np.ndarray) -> bool:
    return all(_share_beyond(sides, label) > _STRAY_SHARE for label in NAMES)


def check_kind(case: Case, study: PreparedStudy, is_2d: bool) -> None:
    if is_single_slice(study.grid) != is_2d:
        raise InputError(f"only {KINDS[is_2d]} can be used here; keep slices and volumes apart", about=case)


def load_cases(cases: Sequence[Case], is_2d: bool, progress: Progress) -> list[LabelledCase]:
    loaded = []
    for case in track(cases, "Reading cases", progress):
        with hiding_patient(case):
            study = read_t1(case.study)[1]
        check_kind(case, study, is_2d)
        labels = reference_labels(case, study)
        # A slice can miss a hippocampus. A volume's reference that lacks one is unfinished.
        for side in (side for label, side in NAMES.items() if not is_2d and label not in labels):
            raise InputError(f"its reference has no {side}, and training would learn to miss it", about=case)
        loaded.append(LabelledCase(case.name, study, labels))
    return loaded
