"""Any mask as a label map: a plain one, Slicer's `.seg.nrrd`, DICOM SEG, or a data set's own numbering."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.dicom.seg_reading import read_dicom_seg
from brainrl.imaging.formats.segments import Segment, read_segment_file
from brainrl.imaging.geometry import Volume
from brainrl.imaging.images import locate, read_images
from brainrl.imaging.labels import EDEMA, paint, tumor_label, tumor_part
from brainrl.imaging.reference import Reference, as_reference, noted_regions, of_label_file, of_segments
from brainrl.imaging.sequences import MASK
from brainrl.messages import Message, Private

MaskSource = str | os.PathLike[str] | Volume
Meaning = Callable[[str], int | None]
"""The label for a segment's name: 0 to leave the segment out, and None if the name says nothing."""

_Meant = TypeVar("_Meant")
_DEFAULT_NAME = re.compile(r"(?:.*\b)?(?:segment|label)[ _-]?(\d{1,2})|(\d{1,2})|segment|", re.IGNORECASE)


def read_tumor_mask(source: MaskSource) -> Reference:
    """A tumor's labels, and the regions that they tell: by its segments' names, its file, or its values."""
    found, name = _read_segments(source), describe_mask(source)
    if isinstance(source, Volume):
        return as_reference(source, name)
    if isinstance(found, Volume):
        path = locate(Path(source), MASK).path
        return of_label_file(found, path.name, noted_regions(path), name)
    meant = [(one, _meant(one, tumor_part)) for one in found]
    parts = {one.name: part for one, part in meant if isinstance(part, str) or (part and one.mask.any())}
    expected = "non-enhancing core, edema, enhancing, tumor core or whole tumor"
    return of_segments(_painted(found, tumor_label, source, expected, EDEMA), parts, name)


def read_mask(source: MaskSource, meaning: Meaning, expected: str = "what it outlines") -> Volume:
    """A label map in which each named segment has the label that `meaning` gives its name.

    A plain label map stays as it is, and so do segments named like `Segment_2`. Where segments overlap, the
    smaller wins. For a name without meaning, the error asks the user to rename it to the `expected` names.
    """
    found = _read_segments(source)
    return found if isinstance(found, Volume) else _painted(found, meaning, source, expected, None)


def read_region(source: MaskSource, label: int | str | None = None) -> Volume:
    """A plain label map as it is. Of named segments: all, or those of this number or name, as one label."""
    found = _read_segments(source)
    if isinstance(found, Volume):
        if isinstance(label, str):
            raise InputError("has no named segments; give the label's number", about=describe_mask(source))
        return found
    wanted = [
        one for one in found if label in (None, one.number) or str(label).casefold() == one.name.casefold()
    ]
    if not wanted:
        numbers = ", ".join(str(one.number) for one in found)
        present = Private(", ".join(f"{one.number} {one.name}" for one in found), numbers)
        cause = Message.of("has no segment {label}, only {present}", label=label, present=present)
        raise InputError(cause, about=describe_mask(source))
    inside = np.logical_or.reduce([one.mask for one in wanted])
    return Volume(inside * np.uint16(label if isinstance(label, int) else 1), wanted[0].layer.affine)


def _read_segments(source: MaskSource) -> Volume | list[Segment]:
    if isinstance(source, Volume):
        return source
    image = locate(Path(source), MASK)
    if image.series and image.series.is_segmentation:
        return read_dicom_seg(image.series)
    return read_images([image])[0][0] if image.series or image.channel else read_segment_file(image.path)


def describe_mask(source: MaskSource) -> str:
    """How an error message names a mask."""
    return "the mask" if isinstance(source, Volume) else str(locate(Path(source), MASK))


def _meant(segment: Segment, meaning: Callable[[str], _Meant | None]) -> _Meant | int | None:
    """A DICOM code speaks when the name does not, unless it is one that converters give every segment."""
    if (label := meaning(segment.name)) is not None:
        return label
    default = _DEFAULT_NAME.fullmatch(segment.name.strip())
    coded = meaning(segment.coded) if segment.coded else None
    if default and (coded is None or segment.coded.lower() in ("neoplasm", "mass", "lesion", "tumor")):
        return int(default[1] or default[2] or segment.number)
    return coded


def _painted(
    segments: list[Segment], meaning: Meaning, source: MaskSource, expected: str, outer: int | None
) -> Volume:
    """`outer` is the label that every other covers, and that of a lone segment of any name."""
    layers = []
    for segment in segments:
        if not (mask := segment.mask).any():
            continue
        label = _meant(segment, meaning)
        if (label := outer if label is None and len(segments) == 1 else label) is None:
            cause = Message.of(
                "the name {name} does not tell what that segment is; rename it to {expected}, or remove it",
                name=Private(f"'{segment.name}'", f"of segment {segment.number}"),
                expected=expected,
            )
            raise InputError(cause, about=describe_mask(source))
        layers.append((label, mask))
    labels = paint(segments[0].layer.array.shape, layers, outer)
    if layers and not labels.any():
        names = Private(", ".join(segment.name for segment in segments), f"{len(segments)} in all")
        cause = Message.of("none of its segments ({names}) is {expected}", names=names, expected=expected)
        raise InputError(cause, about=describe_mask(source))
    return Volume(labels, segments[0].layer.affine)
