"""Labelled hippocampus cases: label 1 is the left side, and 2 the right."""

import re
from collections.abc import Sequence

import numpy as np

from brainrl.errors import InputError
from brainrl.hippocampus.images import is_flat, read_t1
from brainrl.hippocampus.results import LEFT, NAMES, RIGHT
from brainrl.hippocampus.settings import KINDS
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import LabelledCase, labels_on
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import read_mask
from brainrl.imaging.prepare import PreparedStudy
from brainrl.progress import Progress, track

_SIDE_WORDS = {LEFT: {"left", "l", "lh", "lt"}, RIGHT: {"right", "r", "rh", "rt"}}
_FREESURFER = {LEFT: 17, RIGHT: 53}


def read_reference(case: Case) -> Volume:
    return read_mask(case.reference(), _side_named, "left hippocampus or right hippocampus")


def _side_named(segment: str) -> int | None:
    """Other structures, as in a whole-brain parcellation, are left out."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", segment).lower()))
    sides = [label for label, names in _SIDE_WORDS.items() if words & names]
    if words - _SIDE_WORDS[LEFT] - _SIDE_WORDS[RIGHT] and not any(
        word.startswith(("hip", "hc")) for word in words
    ):
        return None if "segment" in words or "label" in words else 0
    return sides[0] if len(sides) == 1 else None


def side_labels(mask: Volume, study: PreparedStudy, name: str) -> np.ndarray:
    """A reference on the study's grid. FreeSurfer's labels 17 and 53 are read as left and right too."""
    labels = labels_on(mask, study.grid, name)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist()) - {0}
    if values & set(_FREESURFER.values()):
        labels = sum((labels == value) * np.uint8(label) for label, value in _FREESURFER.items())
    elif not values <= set(NAMES):
        raise InputError(
            f"{name}: has the label {max(values)}, where 1 is the left and 2 the right hippocampus"
        )
    if study.center_ras_mm is not None:
        midline = study.grid.to_ijk(study.center_ras_mm)[0]
        for label, sign in ((LEFT, -1), (RIGHT, 1)):
            offsets = sign * (np.nonzero(labels == label)[0] - midline)
            if len(offsets) and np.mean(offsets < 0) > 0.25:
                raise InputError(
                    f"{name}: label {label} must be the {NAMES[label]}, but lies on the other side"
                )
    return labels


def check_kind(case: Case, study: PreparedStudy, flat: bool) -> None:
    if is_flat(study.grid) != flat:
        raise InputError(f"{case}: only {KINDS[flat]} can be used here; keep slices and volumes apart")


def load_cases(cases: Sequence[Case], flat: bool, progress: Progress) -> list[LabelledCase]:
    loaded = []
    for case in track(cases, "Reading cases", progress):
        study = read_t1(case.study)[1]
        check_kind(case, study, flat)
        labels = side_labels(read_reference(case), study, str(case.reference()))
        loaded.append(LabelledCase(case.name, study, labels))
    return loaded
