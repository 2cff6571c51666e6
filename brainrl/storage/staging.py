"""Writing that leaves the whole output or nothing, whenever it is killed and whoever else is writing."""

import errno
import logging
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from brainrl.errors import InputError
from brainrl.storage import journal
from brainrl.storage.files import COHORT_FILE, RESULT_FILE, REVIEW_FILE, digest, write_json
from brainrl.storage.locks import Timeout, locked
from brainrl.storage.making_room import Move, check_room, make_room
from brainrl.storage.outputs import DIGESTS, RECORDS, Output, outputs_in
from brainrl.storage.standing import Arrival

_LOG = logging.getLogger(__name__)
_WORK_PREFIX, _LOCK = ".brainrl-partial-", ".brainrl-lock"
_NEW, _COPIES, _SPARE = "new", "copies", "spare"


class DiskFull(InputError):
    """Nothing was written, since there is no space."""


def is_disk_full(error: BaseException | None) -> bool:
    no_space = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return isinstance(error, DiskFull) or (isinstance(error, OSError) and error.errno in no_space)


@contextmanager
def staged_output(
    out: Path,
    inputs: Iterable[Path] = (),
    *,
    renew: bool = False,
    finish: Callable[[Path], object] | None = None,
) -> Iterator[Path]:
    """Yield an empty folder. Its files move into `out` once the block ends without an error.

    What is in their way is kept, by the rule of `brainrl.storage.making_room`.

    Args:
        inputs: What the job has read, which is never replaced.
        renew: The files are a later state of work in progress, and replace its earlier state.
        finish: Adds the files that depend on what `out` holds. No other job changes that meanwhile.
    """
    with _work_folder(out) as work:
        yield work / _NEW
        with locked(out / _LOCK):
            _sweep(out)
            if finish:
                finish(work / _NEW)
            _list_files(work / _NEW)
            arrival, read = Arrival.of(work / _NEW, out, renew), list(inputs)
            check_room(out, arrival.digests, read)
            _commit(work, make_room(arrival, read))


def check_output(out: Path, names: Collection[str], inputs: Collection[Path] = ()) -> None:
    """Fail before a job, and not after its minutes, if `out` cannot take files of these names."""
    with _work_folder(out), locked(out / _LOCK):
        check_room(out, names, inputs)


def check_writable(out: Path) -> None:
    """Fail now if `out` cannot be written. A job that is refused later leaves no empty folder."""
    missing = [folder for folder in (out, *out.parents) if not folder.exists()]
    check_output(out, ())
    with suppress(OSError):  # Another job has begun to write there.
        for folder in missing:
            folder.rmdir()


def withdraw(out: Path, kind: str, inputs: Collection[Path] = ()) -> None:
    """After the job `kind` has failed, leave no `result.json` in `out` that could pass for its result."""
    with _work_folder(out) as work, locked(out / _LOCK):
        arrival = Arrival.of_failure(out, kind)
        if arrival.holding or arrival.outdated:
            _commit(work, make_room(arrival, inputs))


def bring_forward(output: Output, out: Path, finish: Callable[[Path], object]) -> None:
    """Make an output that lies beside the last one in `out` the last one again, with its review."""
    if output.folder != out:
        with staged_output(out, finish=finish) as staging:
            for name in (name for name in (*output.names, REVIEW_FILE) if (output.folder / name).is_file()):
                shutil.copyfile(output.folder / name, staging / name)


def recover(folder: Path) -> None:
    """Undo and remove what killed jobs have left. A reader does this first, if it may write there."""
    if any(folder.glob(".brainrl-*")):
        with suppress(OSError), locked(folder / _LOCK):
            _sweep(folder)


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    """A hidden folder in `out`. Its lock tells other jobs that its owner is alive."""
    work = out / f"{_WORK_PREFIX}{secrets.token_hex(6)}"
    try:
        with ExitStack() as stack:
            stack.callback(recover, out)
            try:
                out.mkdir(parents=True, exist_ok=True)
                with locked(out / _LOCK):
                    _sweep(out)
                    (work / _NEW).mkdir(parents=True)
                    stack.enter_context(locked(work / _LOCK))
            except OSError as error:
                if is_disk_full(error):
                    raise
                raise InputError(f"cannot write to this folder ({error.strerror})", about=out) from error
            yield work
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise DiskFull(f"the disk is full, so nothing was written ({error.strerror})", about=out) from error


def _sweep(out: Path) -> None:
    for work in filter(Path.is_dir, out.glob(f"{_WORK_PREFIX}*")):
        # Another user's job may still be running too, if its lock cannot be opened.
        with suppress(Timeout, PermissionError):
            with locked(work / _LOCK, wait=False):
                journal.undo(work)
            shutil.rmtree(work)


def _list_files(new: Path) -> None:
    """A result's record gets the checksums of its files, by which later jobs know them and any edit."""
    output = next(iter(outputs_in(new)), None)
    if output and output.record in (RESULT_FILE, COHORT_FILE):
        others = sorted(path for path in new.iterdir() if path.name not in (output.record, REVIEW_FILE))
        write_json(new / output.record, output.content | {DIGESTS: {one.name: digest(one) for one in others}})


def _commit(work: Path, moves: list[Move]) -> None:
    """Readers take a record as the sign of a whole output, so records leave first and arrive last."""
    out, renames = work.parent, []
    (work / _COPIES).mkdir()
    for move in sorted(moves, key=lambda one: one.source.name not in RECORDS):
        if not move.stays:
            renames.append((move.source, move.target or work / _SPARE / move.source.name))
        elif move.target:
            renames.append((shutil.copyfile(move.source, work / _COPIES / move.source.name), move.target))
    arriving = sorted((work / _NEW).iterdir(), key=lambda path: (path.name in RECORDS, path.name))
    for path in (*arriving, *(work / _COPIES).iterdir()):
        journal.flush(path)
    try:
        journal.rename_all(work, [*renames, *((path, out / path.name) for path in arriving)])
    except BaseException:
        journal.undo(work)
        raise
    for name in sorted({move.target.parent.name for move in moves if move.target}):
        _LOG.info("Earlier files are kept in %s/", name, extra={"kept_in": name})
