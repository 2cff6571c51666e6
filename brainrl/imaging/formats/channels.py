"""Sequences as numbered channels: the Decathlon's 4D files, and nnU-Net's `_0000` files."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from brainrl.errors import InputError
from brainrl.imaging.formats.io import entries, entries_named, is_image, stem_of
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES, role_of
from brainrl.messages import Message, Private

DESCRIPTION_FILE = "dataset.json"
DECATHLON_ORDER = ("flair", "t1", "t1ce", "t2")
_DECATHLON_LABELS: dict[str, tuple[int, ...]] = {
    "edema": (1,),
    "non-enhancing tumor": (2,),
    "enhancing tumor": (3,),
}
_NUMBERED = re.compile(r"(.+)_(00\d\d)")
_SPLIT_FOLDER = re.compile(r"(images|labels)(t[rs])", re.IGNORECASE)


class _Stored(BaseModel):
    channels: dict[int, str] = Field({}, validation_alias=AliasChoices("channel_names", "modality"))
    labels: dict[str, str | int | list[int]] = {}


@dataclass(frozen=True)
class Description:
    """What a `dataset.json` says: each channel's sequence, if it is one, and each named label's values."""

    path: Path
    sequences: dict[int, str]
    labels: dict[str, tuple[int, ...]]


def description_for(image: Path) -> Description | None:
    """From the `dataset.json` beside a file, or one folder up."""
    folders = image.parent, image.absolute().parent.parent
    # Listing a folder of thousands of images is slow, so the usual spelling is tried first.
    spelled = (path for one in folders for path in entries_named(one, DESCRIPTION_FILE))
    path = next(filter(Path.is_file, chain((one / DESCRIPTION_FILE for one in folders), spelled)), None)
    if path is None:
        return None
    try:
        stored = _Stored.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise InputError(f"not a data set's description ({error.errors()[0]['msg']})", about=path) from error
    labels: dict[str, tuple[int, ...]] = {}
    for key, value in stored.labels.items():
        # The Decathlon and the first nnU-Net map values to names, and the second the other way.
        name, values = (str(value), [key]) if key.isdigit() and isinstance(value, str) else (key, value)
        numbers = tuple(int(one) for one in np.ravel(values) if str(one).isdigit() and int(one))
        labels[name.strip()] = labels.get(name.strip(), ()) + numbers
    roles = {number: role_of(name) for number, name in stored.channels.items()}
    return Description(
        path,
        {number: role for number, role in roles.items() if role and role in SEQUENCES},
        {name: values for name, values in labels.items() if values and name.lower() not in ("", "ignore")},
    )


def numbered_channel(path: Path) -> tuple[str, int] | None:
    """The case and the channel of an nnU-Net file."""
    parts = _NUMBERED.fullmatch(stem_of(path))
    return (parts[1], int(parts[2])) if parts else None


def channel_sequences(path: Path, count: int) -> dict[int, str]:
    """The sequences in a 4D file of `count` volumes."""
    if description := description_for(path):
        return {number: name for number, name in description.sequences.items() if number < count}
    return dict(enumerate(DECATHLON_ORDER)) if count == len(DECATHLON_ORDER) else {}


def check_decathlon_order(path: Path, volumes: list[Volume]) -> str:
    """A warning that the order is assumed. The two T1 images must at least look alike, and unlike T2."""
    samples = np.nan_to_num([volume.array[::3, ::3, ::3].ravel() for volume in volumes]).astype(float)
    samples = samples[:, (samples != samples[:, :1]).all(axis=0)]
    order = ", ".join(DECATHLON_ORDER)
    if samples.shape[1] > 1 and samples.std(axis=1).all():
        alike = np.corrcoef(samples)
        if min(alike[1, 2], alike[0, 3]) <= alike[1, 3] or alike[1, 2] <= alike[2, 3]:
            raise InputError(
                Message.of(
                    "its four volumes do not look like the Decathlon's {order}; describe them in a "
                    "{description}, or give each as in --t1 '{file}#0'",
                    order=order,
                    description=DESCRIPTION_FILE,
                    file=Private(path.name, "FILE"),
                ),
                about=path,
            )
    return f"The file has no {DESCRIPTION_FILE}, so it was read in the Decathlon's order: {order}."


def is_images_folder(folder: Path) -> bool:
    return folder.absolute().name.lower() in ("imagestr", "imagests")


def counterparts(path: Path, case: str) -> list[Path]:
    """For a file in `imagesTr`, the case's files in `labelsTr`; and the other way around."""
    folder = path.absolute().parent
    if not (parts := _SPLIT_FOLDER.fullmatch(folder.name)):
        return []
    wanted = ("labels" if parts[1].lower() == "images" else "images") + parts[2].lower()
    files = (file for one in entries_named(folder.parent, wanted) for file in entries(one, case))
    return [file for file in files if is_image(file) and stem_of(file).lower() == case.lower()]


def label_names(mask: Path) -> dict[str, tuple[int, ...]]:
    """What the values of a file in `labelsTr` mean. They are not BraTS's: there, 1 is edema."""
    if not mask.absolute().parent.name.lower().startswith("labels"):
        return {}
    if description := description_for(mask):
        if not description.labels:
            raise InputError(
                "names no labels, so what the masks' values mean is unknown; "
                'list them as in "labels": {"background": 0, "edema": 1}',
                about=description.path,
            )
        return description.labels
    return _DECATHLON_LABELS if counterparts(mask, stem_of(mask)) else {}
