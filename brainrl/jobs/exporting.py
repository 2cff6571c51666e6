"""The job that turns a reviewed study into a training case."""

import os
from collections.abc import Sequence
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.cases import BOXES_SUFFIX
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Box, Volume
from brainrl.imaging.reference import Reference, label_map
from brainrl.imaging.study import StudySource, load_study
from brainrl.progress import Progress, silent, track
from brainrl.storage.files import write_json
from brainrl.storage.staging import staged_output


def export_case(
    study: StudySource,
    folder: str | os.PathLike[str],
    *,
    boxes: Sequence[Box] = (),
    mask: Volume | None = None,
    progress: Progress = silent,
) -> None:
    """Write a study with its reviewed lesions into the new case folder `folder`.

    Training uses `mask` if given, and else `boxes`. Neither means a tumor-free study. The mask's labels are
    written as they are.
    """
    folder, volumes = Path(folder), dict(load_study(study).volumes)
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError("this case exists already; choose another name", about=folder)
    if mask is not None:
        volumes["seg"] = mask if isinstance(mask, Reference) else label_map(mask, "the mask")
    with staged_output(folder) as staging:
        for name, volume in track(list(volumes.items()), "export", progress):
            write_volume(volume, staging / f"{folder.name}_{name}.nii.gz")
        stored = [{name: values.tolist() for name, values in vars(box).items()} for box in boxes]
        write_json(staging / f"{folder.name}{BOXES_SUFFIX}", stored)
