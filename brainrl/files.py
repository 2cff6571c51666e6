"""Writing that leaves either the whole output or nothing, and never touches an input or a user's edit."""

import errno
import hashlib
import itertools
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from brainrl import swap
from brainrl.errors import InputError

Folder = str | os.PathLike[str]

_STAGING_PREFIX = ".brainrl-partial-"
_RESULT, _REVIEW, _WEIGHTS = "result.json", "review.json", "weights.safetensors"
_DIGESTS, IMAGES = "sha256", "image_checksums"
_REPEATS = {"scene.mrb": _RESULT, "segmentation.dcm": "segmentation.nii.gz"}
# What may belong to a result that does not list its files.
_USUAL_OUTPUTS = ("gradcam.nii.gz", "segmentation.nii.gz", "preview.png", "scene.mrb", "predictions.csv")
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def staged_output(out: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder. Its entries move into `out` once the block ends without an error.

    A `result.json` among them gets the checksums of the others. By those, a later result knows which files
    it may replace, and moves those of another study, and any that were edited, to `earlier-N`. A model
    with other weights moves there too.
    """
    with ExitStack() as stack:
        try:
            out.mkdir(parents=True, exist_ok=True)
            _sweep(out)
            work = stack.enter_context(_work_folder(out))
        except OSError as error:
            raise InputError(f"{out}: cannot write to this folder ({error.strerror})") from error
        try:
            yield work / swap.NEW
            _commit(work, out, [path for path in inputs if path.exists()])
        except OSError as error:
            if error.errno not in _NO_SPACE:
                raise
            raise InputError(f"{out}: the disk is full, so nothing was written ({error.strerror})") from error


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a figure that is not defined must be None, not NaN."""
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    """A killed process cannot remove its folder, so a second one, outside its process group, stands by."""
    work = out.absolute() / f"{_STAGING_PREFIX}{secrets.token_hex(6)}"
    command, lock = [sys.executable, "-S", "-P", swap.__file__, str(work)], FileLock(swap.lock_of(work))
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as guard:
        try:
            with suppress(TimeoutError, NotImplementedError):  # Without locks, nobody sweeps either.
                lock.acquire(timeout=0)
            (work / swap.NEW).mkdir(parents=True)
            yield work
        finally:
            swap.clean_up(work)
            lock.release()
            guard.kill()
            with suppress(OSError):
                swap.lock_of(work).unlink()


def _sweep(out: Path) -> None:
    """Clean up after runs that died with their guard, as in a power cut. A live run holds its lock."""
    for work in filter(Path.is_dir, out.glob(f"{_STAGING_PREFIX}*")):
        with suppress(OSError, NotImplementedError):
            with FileLock(swap.lock_of(work), timeout=0):
                swap.clean_up(work)
            swap.lock_of(work).unlink()


def _commit(work: Path, out: Path, inputs: list[Path]) -> None:
    new = work / swap.NEW
    names = sorted(entry.name for entry in new.iterdir())
    earlier, earlier_images = _earlier_result(out) if _RESULT in names else ({}, {})
    for target in filter(Path.exists, (out / name for name in names)):
        if target.is_dir() and target.name not in earlier:
            raise InputError(f"{target}: a folder of this name is in the way; choose another output folder")
        if _holds_input(target, inputs):
            raise InputError(f"{target}: the output would replace this input; choose another output folder")
    kept = []
    if _RESULT in names:
        content = json.loads((new / _RESULT).read_bytes())
        digests = {name: _digest(new / name) for name in names if name != _RESULT}
        same_study = _agree(earlier_images, content.get(IMAGES, {}))
        # Another job's files on the same images still hold, unless they repeat one that is now replaced.
        staying = {
            name: digest
            for name, digest in earlier.items()
            if same_study and (out / name).exists() and _REPEATS.get(name, name) not in names
        }
        write_json(new / _RESULT, content | {_DIGESTS: staying | digests})
        for entry in out.iterdir():
            is_edited = entry.name in digests and earlier.get(entry.name) != _digest(entry)
            is_left_over = entry.name in earlier and entry.name not in staying | digests
            kept += [entry.name] * (is_edited or (is_left_over and not _holds_input(entry, inputs)))
        # A review is of the earlier findings, and goes where they go.
        kept += [_REVIEW] * (out / _REVIEW).exists()
        kept += [_RESULT] * bool(kept)
    elif (
        _WEIGHTS in names and (out / _WEIGHTS).exists() and _digest(out / _WEIGHTS) != _digest(new / _WEIGHTS)
    ):
        kept = [name for name in names if (out / name).exists()]
    for path in filter(Path.is_file, new.rglob("*")):
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())  # Or a power cut could leave the new name on an empty file.
    free = (f"earlier-{number}" for number in itertools.count(1) if not (out / f"earlier-{number}").exists())
    swap.swap_in(work, kept, next(free))


def _earlier_result(out: Path) -> tuple[dict[str, str | None], dict[str, int]]:
    """The checksums of its files, and of the images that it was made from."""
    if not (out / _RESULT).is_file():
        return {}, {}
    try:
        content = json.loads((out / _RESULT).read_bytes())
        return dict(content[_DIGESTS]), dict(content.get(IMAGES, {}))
    except (ValueError, KeyError, TypeError):
        return dict.fromkeys(_USUAL_OUTPUTS), {}


def _agree(first: dict[str, int], second: dict[str, int]) -> bool:
    shared = first.keys() & second.keys()
    return bool(shared) and all(first[name] == second[name] for name in shared)


def _digest(entry: Path) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, [entry, *sorted(entry.rglob("*"))]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _holds_input(target: Path, inputs: list[Path]) -> bool:
    return any(one.samefile(target) or one.resolve().is_relative_to(target.resolve()) for one in inputs)
