"""The job that turns a reviewed study into a training case."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.cases import BOXES_SUFFIX
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Box, Volume
from brainrl.imaging.reference import Reference, label_map
from brainrl.imaging.resample import resample
from brainrl.imaging.study import StudySource
from brainrl.localize.studies import load_for, read_for
from brainrl.progress import Progress, silent, track
from brainrl.storage.files import write_json
from brainrl.storage.staging import staged_output
from brainrl.targets import target_named
from brainrl.targets.target import Target
from brainrl.targets.tumor import TUMOR


def export_case(
    study: StudySource,
    folder: str | os.PathLike[str],
    *,
    target: str = TUMOR.name,
    boxes: Sequence[Box] = (),
    mask: Volume | None = None,
    segments: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> None:
    """Write a study with its reviewed lesions into the new case folder `folder`.

    Training uses `mask` if given, and else `boxes`. Neither means a tumor-free study. The mask's labels are
    written as they are, but a bilateral target's as 1 left and 2 right, which `segments` may tell by name.
    """
    folder, sought = Path(folder), target_named(target)
    volumes = dict(load_for(sought, study).volumes)
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError("this case exists already; choose another name", about=folder)
    if mask is not None and sought.bilateral:
        mask = _sides(sought, study, mask, segments)
    if mask is not None:
        volumes["seg"] = mask if isinstance(mask, Reference) else label_map(mask, "the mask")
    with staged_output(folder) as staging:
        for name, volume in track(list(volumes.items()), "export", progress):
            write_volume(volume, staging / f"{folder.name}_{name}.nii.gz")
        write_json(staging / f"{folder.name}{BOXES_SUFFIX}", [box.to_json() for box in boxes])


def _sides(target: Target, study: StudySource, mask: Volume, segments: Mapping[int, str] | None) -> Volume:
    from brainrl.bilateral.cases import annotated_sides, missing_side, sides_by_name

    loaded, prepared = read_for(target, study)
    labels = annotated_sides(target, mask, segments, prepared)
    if side := missing_side(target, labels):
        raise InputError(f"the mask has no {side}, and training would learn that there is none")
    own = sides_by_name(target, mask, segments)
    if set(np.unique(own.array)) <= {0, *target.labels}:
        return own
    return resample(Volume(labels, prepared.grid.affine), loaded.reference.grid, nearest=True)
