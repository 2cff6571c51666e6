"""Writing that leaves either the whole output or nothing, and never touches an input or a user's edit."""

import errno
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

from brainrl import reruns, swap
from brainrl.errors import InputError
from brainrl.reruns import IMAGES as IMAGES

Folder = str | os.PathLike[str]

_STAGING_PREFIX = ".brainrl-partial-"
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def staged_output(out: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder. Its entries move into `out` once the block ends without an error.

    What they may not replace moves to `earlier-N`, by the rules of `brainrl.reruns`.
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
            with suppress(OSError):
                swap.lock_of(work).unlink()
            guard.kill()


def _sweep(out: Path) -> None:
    """Clean up after runs that died with their guard, as in a power cut. A live run holds its lock."""
    for work in {out / path.name.removesuffix(".lock") for path in out.glob(f"{_STAGING_PREFIX}*")}:
        with suppress(OSError, NotImplementedError):
            with FileLock(swap.lock_of(work), timeout=0):
                swap.clean_up(work)
            swap.lock_of(work).unlink()


def _commit(work: Path, out: Path, inputs: list[Path]) -> None:
    new = work / swap.NEW
    kept, content = reruns.settle(new, out, inputs)
    if content is not None:
        write_json(new / reruns.RESULT, content)
    for path in filter(Path.is_file, new.rglob("*")):
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())  # Or a power cut could leave the new name on an empty file.
    swap.swap_in(work, kept, swap.free_path(out, reruns.EARLIER).name)
