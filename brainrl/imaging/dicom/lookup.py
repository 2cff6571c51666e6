"""The one series that a file, a folder or `FOLDER#NUMBER` stands for."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import headers_in
from brainrl.imaging.dicom.patients import hidden
from brainrl.imaging.dicom.series import Series, group_series
from brainrl.imaging.dicom.weighting import is_mri_volume, verdict_on
from brainrl.imaging.sequences import MASK
from brainrl.messages import Message, Private
from brainrl.storage.inputs import check_not_packed

_MAX_LISTED = 12


def find_series(path: Path, selector: str = "", role: str | None = None) -> Series:
    """A file brings the rest of its series from its own folder. Among several series, `role` may decide."""
    if path.is_file():
        beside = group_series(headers_in(path.parent, nested=False))
        found = [series for series in beside if path in series.files]
        if not found:
            raise InputError("a DICOM file that holds no image, or a truncated one", about=path)
    else:
        found = group_series(headers_in(path))
        if not found:
            check_not_packed(path)
            raise InputError("a folder without DICOM images, where an image is needed", about=path)
    place = hidden(path, {series.tags.patient for series in found})
    if selector:
        meant = [series for series in found if selector in (series.tags.number, series.code)]
        if not meant:
            cause = Message.of("has no series {number}, only {found}", number=selector, found=listed(found))
            raise InputError(cause, about=place)
        found = meant
    usable = [
        one for one in found if (one.is_segmentation if role == MASK else one.frames and is_mri_volume(one))
    ]
    found = usable or found
    if len(found) > 1 and role:
        verdicts = [(verdict_on(series), series) for series in found]
        least = min((verdict.doubt for verdict, _ in verdicts if verdict.role == role), default=0)
        found = [series for verdict, series in verdicts if verdict == (role, least)] or found
    if len(found) > 1:
        cause = Message.of("holds several series; name one of {found}", found=listed(found))
        raise InputError(cause, about=place)
    return found[0]


def listed(choices: Sequence[Series | str]) -> Message:
    """What a message offers to choose from: series, or the names of files."""
    texts: list[Private] = [
        Private(f"{one} for {one.label}", one.label) if isinstance(one, Series) else Private(one)
        for one in choices[:_MAX_LISTED]
    ]
    return Message.joined("", [Message.joined(", ", texts), " and more" * (len(choices) > _MAX_LISTED)])


def check_one_patient(found: Iterable[Series], about: object = None, advice: str = "") -> None:
    people = {series.tags.patient: series for series in found}
    for first, second in combinations(people, 2):
        if first.differs_from(second):
            cause = f"{people[first].label} and {people[second].label} are of different patients{advice}"
            raise InputError(cause, about)


def check_drawn_on(mask: Series | None, images: Iterable[Series | None], about: object = None) -> None:
    """A DICOM mask must be of the images' patient, and its positions must be in their frame of reference."""
    scanned = list(filter(None, images))
    if mask is None or not scanned:
        return
    check_one_patient([*scanned, mask], about)
    frames = {series.tags.frame_of_reference for series in scanned}
    is_cited = any(series.tags.series_uid in mask.tags.drawn_on for series in scanned)
    if not is_cited and "" not in frames and mask.tags.frame_of_reference not in (*frames, ""):
        raise InputError(
            f"the mask, {mask.label}, was drawn in another frame of reference than these images, "
            "as at another visit; give the images that it was drawn on, or register it to these",
            about,
        )
