"""DICOM files sorted into series, each of them one stack of parallel slices."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from brainrl.imaging.dicom.headers import Frame, Header, Tags
from brainrl.imaging.dicom.patients import hidden
from brainrl.imaging.formats.addresses import address_of, digest

_SAME_DIRECTION = 0.01
_MAX_SCOUT_SLICES = 15
_MAIN_SHARE = 0.8
_SAME_ECHO = 1.02


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """One stack. Each echo of a DICOM series is its own, and so are phase images and other planes.

    `selector` tells it from every other series in `folder`: its number or, if that is shared, its `code`.
    """

    tags: Tags
    frames: tuple[Frame, ...]
    files: tuple[Path, ...]
    folder: Path
    code: str
    selector: str = ""
    is_scout: bool = False
    is_damaged: bool = False
    has_other_echoes: bool = False
    has_other_components: bool = False

    def __str__(self) -> str:
        """How an error message names the series. It can be given back as an option."""
        return str(address_of(hidden(self.folder, [self.tags.patient]), self.selector))

    @property
    def address(self) -> Path:
        return self.files[0] if self.is_segmentation else address_of(self.folder, self.selector)

    @property
    def title(self) -> str:
        """Its description, with neither the patient's name nor their ID."""
        words = self.tags.title.split()
        return " ".join(word for word in words if not self.tags.patient.is_identified_in(word))

    @property
    def label(self) -> str:
        """How a result names the series."""
        return f"DICOM series {self.tags.number}".strip() + (f" ({self.title})" if self.title else "")

    @property
    def is_segmentation(self) -> bool:
        return self.tags.modality == "SEG"

    @property
    def is_placed(self) -> bool:
        return all(one.position_lps_mm and one.directions_lps and one.pixel_ji_mm for one in self.frames)


def group_series(headers: Iterable[Header]) -> list[Series]:
    by_series: dict[tuple[object, ...], list[Header]] = defaultdict(list)
    for header in headers:
        tags = header.tags
        identity = tags.series_uid or (header.path.parent.name, tags.description)
        place = None if tags.series_uid else header.path.parent
        by_series[tags.patient.key, identity, header.stack, place].append(header)
    _adopt_damaged(by_series)
    found = [one for key, files in by_series.items() for one in _stacks(digest(*key[:3]), files)]
    found.sort(key=lambda series: (int(series.tags.number or 0), series.code))
    numbers = Counter(key for series in found if not series.is_scout for key in _number_keys(series))
    return [
        replace(series, selector=series.tags.number)
        if series.tags.number and not series.is_scout and numbers[series.folder, series.tags.number] == 1
        else replace(series, selector=series.code)
        for series in found
    ]


def common_folder(folders: Iterable[Path]) -> Path:
    return Path(os.path.commonpath(set(folders)))


def _adopt_damaged(by_series: dict[tuple[object, ...], list[Header]]) -> None:
    """A file that is cut before it names its series is counted to its folder's only series."""
    homes = defaultdict(set)
    for key, headers in by_series.items():
        for header in (header for header in headers if header.frames):
            homes[header.path.parent].add(key)
    for key, headers in list(by_series.items()):
        if not any(one.frames for one in headers) and len(owners := homes[headers[0].path.parent]) == 1:
            by_series[next(iter(owners))] += by_series.pop(key)


def _number_keys(series: Series) -> set[tuple[Path, str]]:
    homes = {path.parent for path in series.files}
    return {(folder, series.tags.number) for home in homes for folder in (home, *home.parents)}


def _stacks(identity: str, headers: list[Header]) -> Iterator[Series]:
    tags = {header.path: header.tags for header in headers}
    damaged = [header.path for header in headers if not header.frames]
    kinds: dict[tuple[int, str], list[Frame]] = defaultdict(list)
    echo_ms, every_frame = 0.0, (frame for header in headers for frame in header.frames)
    for frame in sorted(every_frame, key=lambda frame: frame.echo_ms or 0):
        # One echo's time can differ a little between the slices.
        if frame.echo_ms and frame.echo_ms > _SAME_ECHO * echo_ms:
            echo_ms = frame.echo_ms
        kinds[round(echo_ms), frame.component].append(frame)
    for kind, frames in (kinds or {(0, ""): []}).items():
        planes = _by_plane(frames)
        for number, plane in enumerate(planes):
            files = tuple(dict.fromkeys([*(frame.path for frame in plane), *damaged]))
            own = tags[files[0]]
            is_minor = len(plane) < _MAIN_SHARE * len(frames) and len(plane) <= _MAX_SCOUT_SLICES
            yield Series(
                own, tuple(plane), files, common_folder(path.parent for path in files),
                code=f"{own.number or 0}-{digest(identity, kind, number)[:6]}",
                is_scout=is_minor or "LOCALIZER" in own.image_type,
                is_damaged=bool(damaged),
                has_other_echoes=len({echo for echo, _ in kinds}) > 1,
                has_other_components=len({component for _, component in kinds}) > 1,
            )  # fmt: skip


def _by_plane(frames: list[Frame]) -> list[list[Frame]]:
    """Scanners add a picture of the slices' positions to a stack, and a localizer has three planes."""
    planes: list[list[Frame]] = []
    for frame in frames:
        if plane := next((plane for plane in planes if _are_parallel(plane[0], frame)), None):
            plane.append(frame)
        else:
            planes.append([frame])
    return sorted(planes, key=lambda plane: (-len(plane), plane[0].directions_lps)) or [[]]


def _are_parallel(first: Frame, second: Frame) -> bool:
    ours, theirs = (frame.directions_lps + frame.pixel_ji_mm for frame in (first, second))
    return (
        first.shape_ji == second.shape_ji
        and len(ours) == len(theirs)
        and all(abs(a - b) < _SAME_DIRECTION for a, b in zip(ours, theirs, strict=True))
    )
