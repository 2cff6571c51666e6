"""`review.json`: a reviewer's decisions on one run. NumPy only, so that Slicer can import it."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.storage.files import RESULT_FILE as RESULT_FILE
from brainrl.storage.files import REVIEW_FILE, free_path
from brainrl.storage.outputs import BESIDE, DIGESTS, results_in
from brainrl.targets import target_of_job

REVIEW_FORMAT = 1

Decision = Literal["unreviewed", "accepted", "rejected"]


@dataclass(frozen=True, eq=False)
class Verdict:
    """On the finding with this `number`, counted from 1. `box` is None unless the reviewer corrected it."""

    number: int
    decision: Decision = "unreviewed"
    note: str = ""
    box: Box | None = None


@dataclass(frozen=True, eq=False)
class Addition:
    """A box that the reviewer drew, or that an agent found from the reviewer's start."""

    box: Box
    decision: Decision = "unreviewed"
    note: str = ""
    origin: Literal["drawn", "started"] = "drawn"


@dataclass(frozen=True, eq=False)
class Review:
    """`run` is the `run_id` of the result that was reviewed. Boxes lie in that result's space."""

    run: str
    findings: Sequence[Verdict] = ()
    added: Sequence[Addition] = ()
    note: str = ""


def read_result(folder: Path) -> dict[str, Any]:
    path = Path(folder) / RESULT_FILE
    try:
        result = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"has no {RESULT_FILE}", about=folder) from None
    except ValueError:
        result = None
    if not isinstance(result, dict):
        raise InputError("the result is damaged", about=path)
    return result


def findings_folder(folder: Path) -> Path:
    """Where the latest result with findings lies: `folder` or, after other jobs, its `result-<kind>`."""
    return next((one.folder for one in results_in(Path(folder)) if target_of_job(one.kind)), Path(folder))


def run_id(result: Mapping[str, Any]) -> str:
    """Tells one run's `result.json` from any other's. Its checksums do not count: they are added last."""
    own = {name: value for name, value in result.items() if name != DIGESTS}
    return hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest()


def read_review(folder: Path) -> Review | None:
    """The review of the latest findings in `folder`. None if there is none, or if it is of an earlier run.

    Raises:
        InputError: If the review is damaged.
    """
    folder = Path(folder)
    # A cohort's page asks for every case's review, so results are read only where there may be one.
    if any(folder.glob(BESIDE.format("*"))):
        folder = findings_folder(folder)
    path = folder / REVIEW_FILE
    if not path.is_file() or not (folder / RESULT_FILE).is_file():
        return None
    review, result = _load(path), read_result(folder)
    if review.run != run_id(result):
        return None
    _check(review, result, path)
    return review


def write_review(folder: Path, review: Review) -> None:
    """Save the review beside its result. One of an earlier run is kept as `review-earlier-N.json`.

    Raises:
        InputError: If `folder` no longer holds the result that was reviewed.
    """
    reviewed = (one.folder for one in results_in(Path(folder)) if run_id(one.content) == review.run)
    folder = next(reviewed, Path(folder))
    result = read_result(folder)
    path, partial = folder / REVIEW_FILE, folder / f".{REVIEW_FILE}.{os.getpid()}"
    if review.run != run_id(result):
        raise InputError("was run again since you opened it; open it again to review it", about=folder)
    _check(review, result, path)
    content = {
        "format": REVIEW_FORMAT,
        "run": review.run,
        "note": review.note,
        "findings": [_entry(one) for one in review.findings],
        "added": [_entry(one) for one in review.added],
    }
    try:
        with partial.open("w", encoding="utf-8") as stream:
            stream.write(json.dumps(content, indent=1) + "\n")
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists() and not _is_of(review.run, path):
            path.replace(free_path(folder, "review-earlier-{}.json"))
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"cannot save the review here ({error.strerror})", about=folder) from error


def _entry(one: Verdict | Addition) -> dict[str, Any]:
    return {**vars(one), "box": one.box and one.box.to_json()}


def _load(path: Path) -> Review:
    def fields(entry: dict[str, Any]) -> dict[str, Any]:
        box = entry.get("box")
        return {**entry, "box": box and Box(**{name: np.array(one, float) for name, one in box.items()})}

    try:
        content = json.loads(path.read_bytes())
        if content["format"] > REVIEW_FORMAT:
            raise InputError(f"review format {content['format']} needs a newer BrainRL", about=path)
        findings = [Verdict(**fields(entry)) for entry in content.get("findings", ())]
        added = [Addition(**fields(entry)) for entry in content.get("added", ())]
        return Review(content["run"], findings, added, content.get("note", ""))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("the review is damaged", about=path) from error


def _is_of(run: str, path: Path) -> bool:
    try:
        return _load(path).run == run
    except InputError:
        return False


def _check(review: Review, result: Mapping[str, Any], path: Path) -> None:
    numbers, count = [one.number for one in review.findings], len(result.get("findings", ()))
    for number in numbers:
        if type(number) is not int or not 1 <= number <= count or numbers.count(number) > 1:
            raise InputError(
                f"finding {number} is listed twice, or is not one of the run's {count}", about=path
            )
    entries: list[Verdict | Addition] = [*review.findings, *review.added]
    for one in entries:
        if one.decision not in get_args(Decision):
            raise InputError(f"{one.decision} is not one of {', '.join(get_args(Decision))}", about=path)
        if (one.box is not None or isinstance(one, Addition)) and not _is_box(one.box):
            raise InputError(
                "a box needs a finite center, three axes and sizes that are not negative", about=path
            )


def _is_box(box: Box | None) -> bool:
    if not isinstance(box, Box):
        return False
    parts = (box.center_ras_mm, box.size_mm, box.axes_ras)
    is_finite = all(np.isfinite(part).all() for part in parts)
    return [np.shape(part) for part in parts] == [(3,), (3,), (3, 3)] and is_finite and min(box.size_mm) >= 0
