"""The one rule by which a new output takes its place.

What is in the way moves, together with the files that came with it:

- to `result-<kind>/`, if it is another job's result for the same study or cohort. It still holds, so a copy
  of each file that the new output does not replace stays where it was;
- to `earlier-N/` otherwise.

A cohort's summary or feature table that the user has edited moves alone, to `NAME-earlier-N.csv`.
A file is deleted only if the new output repeats it, or if it is a page that BrainRL can build again.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from brainrl.errors import InputError
from brainrl.storage.files import (
    CARD_FILE,
    COHORT_FILE,
    FEATURES_FILE,
    METRICS_FILE,
    REPORT_FILE,
    RESULT_FILE,
    REVIEW_FILE,
    SUMMARY_FILE,
    digest,
    free_path,
)
from brainrl.storage.outputs import BESIDE, RECORDS, Output, read_output
from brainrl.storage.standing import Arrival

EARLIER = "earlier-{}"
# Each of these shows the content of another file, and is out of date once that is replaced.
_SHOWS = {
    REPORT_FILE: RESULT_FILE,
    REVIEW_FILE: RESULT_FILE,
    "scene.mrb": RESULT_FILE,
    "segmentation.dcm": "segmentation.nii.gz",
}


@dataclass(frozen=True)
class Move:
    """An entry of the folder, and where it goes. With no `target` it is deleted, unless it `stays`."""

    source: Path
    target: Path | None
    stays: bool = False


def check_room(out: Path, names: Collection[str], inputs: Collection[Path] = ()) -> None:
    """Raises an `InputError` if one of `names` is that of a folder, of an input, or of a part of a model."""
    for target in (out / name for name in names if (out / name).exists()):
        if target.is_dir():
            raise InputError(
                "a folder of this name is in the way; choose another output folder", about=target
            )
        _check_no_input(target, inputs)
    card = read_output(out, CARD_FILE) if (out / CARD_FILE).is_file() else None
    if card and card.is_record and CARD_FILE not in names:
        lost = {METRICS_FILE, *card.files}.intersection(names) - {REPORT_FILE}
        if lost:
            raise InputError(
                f"a model folder, whose own {min(lost)} would be lost; choose another", about=out
            )


def make_room(arrival: Arrival, inputs: Collection[Path]) -> list[Move]:
    holding, outdated = arrival.holding, arrival.outdated
    out, names, earlier = arrival.out, arrival.digests.keys(), free_path(arrival.out, EARLIER)
    needed = {*names, *(name for name, shown in _SHOWS.items() if shown in names)}

    def stays(path: Path) -> bool:
        is_held = path.name not in {*needed, *RECORDS} and any(_is_copy(path, one) for one in holding)
        return is_held or _holds_input(path, inputs)

    edited = _edited_tables(arrival)
    moves = {path: Move(path, free_path(out, f"{path.stem}-earlier-{{}}{path.suffix}")) for path in edited}
    for one in (*outdated, *(one for one in holding if one.folder == out)):
        paths = _paths(one) if one.folder == out else list(one.folder.iterdir())
        paths = [path for path in paths if path not in edited]
        # An output is kept whole or not at all, so that what is kept can be read.
        is_kept = one in holding or not all(map(arrival.is_spare, paths))
        folder = out / BESIDE.format(one.kind) if one in holding else earlier
        if one.folder != out:
            _check_no_input(one.folder, inputs)
        for path in paths if one.folder == out else [one.folder]:
            moves[path] = Move(path, folder / path.name if is_kept else None, stays(path))
    beside = [one for one in arrival.present if one.folder != out]
    copies = {name for one in outdated if one in beside for name in one.files}
    for path in (out / name for name in sorted(needed | copies)):
        if os.path.lexists(path) and path not in moves and not stays(path):
            is_copy = path.name in needed and any(_is_copy(path, one) for one in beside)
            moves[path] = Move(path, None if is_copy or arrival.is_spare(path) else earlier / path.name)
    return list(moves.values())


def _edited_tables(arrival: Arrival) -> list[Path]:
    """Those in a cohort's way. A table that was stored with no checksum moves with its record."""

    def is_edited(path: Path) -> bool:
        recorded = {one.files[path.name] for one in arrival.present if path.name in one.files}
        return path.is_file() and recorded.isdisjoint({None, digest(path)})

    tables = [arrival.out / name for name in (SUMMARY_FILE, FEATURES_FILE) if name in arrival.digests]
    return list(filter(is_edited, tables)) if COHORT_FILE in arrival.digests else []


def _paths(output: Output) -> list[Path]:
    """A review goes where its result goes."""
    names = output.names | ({REVIEW_FILE, REPORT_FILE} if output.record == RESULT_FILE else set())
    return [path for name in sorted(names) if os.path.lexists(path := output.folder / name)]


def _is_copy(path: Path, output: Output) -> bool:
    return path.name in output.files and path.is_file() and digest(path) == digest(output.folder / path.name)


def _check_no_input(target: Path, inputs: Collection[Path]) -> None:
    if _holds_input(target, inputs):
        raise InputError("the output would replace this input; choose another output folder", about=target)


def _holds_input(target: Path, inputs: Collection[Path]) -> bool:
    if target.is_dir():
        return any(one.resolve().is_relative_to(target.resolve()) for one in inputs)
    return target.exists() and any(one.exists() and one.samefile(target) for one in inputs)
