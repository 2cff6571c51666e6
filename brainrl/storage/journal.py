"""Renames a set of files so that an interruption at any point can be undone."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_JOURNAL = "renames.json"


def rename_all(work: Path, renames: Sequence[tuple[Path, Path]]) -> None:
    """Every path lies below the parent of the folder `work`, and no target exists when its turn comes."""
    listed = [[path.relative_to(work.parent).as_posix() for path in pair] for pair in renames]
    part = work / f"{_JOURNAL}.part"
    part.write_text(json.dumps(listed), encoding="utf-8")
    flush(part)
    part.replace(work / _JOURNAL)
    for source, target in renames:
        target.parent.mkdir(exist_ok=True)
        source.replace(target)
    (work / _JOURNAL).unlink()


def undo(work: Path) -> None:
    """Take back a `rename_all` that did not finish. This too can be interrupted, and repeated."""
    if not (work / _JOURNAL).exists():
        return
    for pair in reversed(json.loads((work / _JOURNAL).read_bytes())):
        source, target = (work.parent / name for name in pair)
        if os.path.lexists(target) and not os.path.lexists(source):
            target.replace(source)
        if target.parent != work.parent:
            with suppress(OSError):
                target.parent.rmdir()
    (work / _JOURNAL).unlink()


def flush(path: Path) -> None:
    """Without this, a power cut could leave a new name on an empty file."""
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())
