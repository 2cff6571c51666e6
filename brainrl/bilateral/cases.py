"""References of a bilateral target: label 1 is the left side, and 2 the right."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from brainrl.bilateral.findings import label_of_box
from brainrl.bilateral.settings import KINDS
from brainrl.errors import InputError
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import LabelledCase, fill_boxes, labels_on
from brainrl.imaging.geometry import Box, Volume
from brainrl.imaging.masks import describe_mask, read_mask
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.privacy import hides_patient, hiding_patient
from brainrl.imaging.reference import WHOLE_ONLY
from brainrl.imaging.study import Study
from brainrl.localize.slices import is_single_slice
from brainrl.localize.studies import load_for, read_for
from brainrl.progress import Progress, track
from brainrl.targets.target import LEFT, RIGHT, SIDES, Target

_SIDE_WORDS = {LEFT: {"left", "l", "lh", "lt"}, RIGHT: {"right", "r", "rh", "rt"}}
_STRAY_SHARE = 0.25


def are_slices(target: Target, cases: Sequence[Case]) -> bool:
    """Whether the cases are single slices, as the first one tells."""
    return is_single_slice(load_for(target, cases[0].study).reference.grid)


def read_case(target: Target, case: Case, is_2d: bool) -> tuple[Study, Volume, LabelledCase]:
    """The study and its mask as they are stored, and both on the prepared grid."""
    with hiding_patient(case):
        study, prepared = read_for(target, case.study)
    if is_single_slice(prepared.grid) != is_2d:
        raise InputError(f"only {KINDS[is_2d]} can be used here; keep slices and volumes apart", about=case)
    mask, labels = read_reference(target, case, prepared)
    return study, mask, LabelledCase(case.name, prepared, labels, regions=WHOLE_ONLY)


def load_cases(target: Target, cases: Sequence[Case], is_2d: bool, progress: Progress) -> list[LabelledCase]:
    loaded = []
    for case in track(cases, "Reading cases", progress):
        loaded.append(read_case(target, case, is_2d)[2])
        # A slice can miss the structure. A volume's reference that lacks one side is unfinished.
        if not is_2d and (side := missing_side(target, loaded[-1].labels)):
            raise InputError(f"its reference has no {side}, and training would learn to miss it", about=case)
    return loaded


def missing_side(target: Target, labels: np.ndarray) -> str | None:
    return next((name for label, name in target.labels.items() if label not in labels), None)


@hides_patient
def read_reference(target: Target, case: Case, study: PreparedStudy) -> tuple[Volume, np.ndarray]:
    """The mask as it is stored, and on the study's grid."""
    mask = read_mask(case.reference(), partial(side_named, target), " or ".join(target.labels.values()))
    return mask, side_labels(target, mask, study, describe_mask(case.reference()))


def side_named(target: Target, segment: str) -> int | None:
    """Other structures, as in a whole-brain parcellation, are left out."""
    assert target.bilateral
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", segment).lower()))
    sides = [label for label, names in _SIDE_WORDS.items() if words & names]
    names_it = any(word.startswith((target.name, *target.bilateral.name_starts)) for word in words)
    if words - _SIDE_WORDS[LEFT] - _SIDE_WORDS[RIGHT] and not names_it:
        return None if "segment" in words or "label" in words else 0
    return sides[0] if len(sides) == 1 else None


def side_labels(target: Target, mask: Volume, study: PreparedStudy, name: str) -> np.ndarray:
    """A reference on the study's grid. It may also have FreeSurfer's labels, or one label for both sides."""
    assert target.bilateral
    labels = labels_on(mask, study.grid, name)
    sides = _hemispheres(study)
    freesurfer = target.bilateral.freesurfer
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist()) - {0}
    if len(values) == 1 and sides is not None and _lies_on_both(sides[labels > 0]):
        return (labels > 0) * sides
    if values & set(freesurfer):
        labels = np.select([labels == value for value in freesurfer], [*SIDES]).astype(np.uint8)
    elif not values <= set(SIDES):
        raise InputError(
            f"has the label {max(values)}, where 1 is the left and 2 the right {target.name}", about=name
        )
    for label, side in target.labels.items():
        if sides is not None and _share_beyond(sides[labels == label], label) > _STRAY_SHARE:
            raise InputError(f"label {label} must be the {side}, but lies on the other side", about=name)
    return labels


def annotated_sides(
    target: Target,
    reference: Volume | Sequence[Box],
    segments: Mapping[int, str] | None,
    study: PreparedStudy,
) -> np.ndarray:
    """A reader's mask, or a box for each side, on the study's grid."""
    if isinstance(reference, Volume):
        labels = side_labels(target, sides_by_name(target, reference, segments), study, "the reference")
    else:
        labels = np.zeros(study.grid.shape, np.uint8)
        for number, box in enumerate(reference, 1):
            label = label_of_box(target, box, study, f"box {number} of the reference")
            if (labels == label).any():
                raise InputError(f"the reference has two boxes for the {target.labels[label]}; keep one")
            labels[fill_boxes([box], study.grid, "the reference") > 0] = label
    if not labels.any():
        raise InputError(f"the reference has no {target.name}")
    return labels


def sides_by_name(target: Target, mask: Volume, segments: Mapping[int, str] | None) -> Volume:
    """`segments` has the name of each value of the mask."""
    if not segments:
        return mask
    table = np.zeros(max(segments) + 1, np.uint8)
    for value, name in segments.items():
        numbered = re.fullmatch(r"(?:Segment|Label)_(\d+)", name)  # As Slicer names the labels of a file.
        label = min(int(numbered[1]), 255) if numbered else side_named(target, name)
        if label is None:
            raise InputError(f"the segment {name} tells no side; name it left or right {target.name}")
        table[value] = label
    return Volume(table[mask.array], mask.affine)


def _hemispheres(study: PreparedStudy) -> np.ndarray | None:
    """Each voxel's side, if the study shows both."""
    if study.center_ras_mm is None:
        return None
    is_left = np.arange(study.grid.shape[0]) < study.grid.to_ijk(study.center_ras_mm)[0]
    return np.broadcast_to(np.where(is_left, LEFT, RIGHT).astype(np.uint8)[:, None, None], study.grid.shape)


def _share_beyond(sides: np.ndarray, label: int) -> float:
    return np.count_nonzero(sides != label) / max(len(sides), 1)


def _lies_on_both(sides: np.ndarray) -> bool:
    return all(_share_beyond(sides, label) > _STRAY_SHARE for label in SIDES)
