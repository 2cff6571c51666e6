"""Locks between the processes that write to one folder. A process that dies lets go of its own."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from filelock import Timeout as Timeout


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold the lock file `path`, and leave none behind. Without `wait`, a held one raises `Timeout`."""
    with FileLock(path, timeout=-1 if wait else 0):
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows, the lock removes its file itself.
                path.unlink()
