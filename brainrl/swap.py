"""Moves a set of files into a folder so that an interruption at any point can be undone.

Run as a script, it waits for the end of the process that started it, and then cleans up after that process.
So it imports nothing but the standard library.
"""

import itertools
import json
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

NEW, _OLD, _JOURNAL = "new", "old", "journal.json"
# Readers take these as the sign that a folder is complete, so they leave first and arrive last.
SIGNS = ("result.json", "model.json")


def lock_of(work: Path) -> Path:
    return work.with_name(f"{work.name}.lock")


def free_path(folder: Path, pattern: str) -> Path:
    """The first of `pattern`'s names, numbered from 1, that `folder` does not have."""
    paths = (folder / pattern.format(number) for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def swap_in(work: Path, kept: Iterable[str] = (), keep_in: str = "") -> None:
    """Replace entries of the folder that holds `work` by those of `work / NEW`.

    The entries named in `kept` move into its new subfolder `keep_in`. Old and new files never mix.
    """
    out, kept = work.parent, list(kept)
    names = _signs_last(entry.name for entry in (work / NEW).iterdir())
    if len(names) == 1 and not kept and not (out / names[0]).is_dir():
        (work / NEW / names[0]).replace(out / names[0])
        return
    (work / _OLD).mkdir()
    (work / f"{_JOURNAL}.part").write_text(json.dumps([names, keep_in if kept else ""]), encoding="utf-8")
    (work / f"{_JOURNAL}.part").replace(work / _JOURNAL)
    if kept:
        (out / keep_in).mkdir()
    for name in reversed(_signs_last({*names, *kept})):
        if (out / name).exists():
            (out / name).replace((out / keep_in if name in kept else work / _OLD) / name)
    for name in names:
        (work / NEW / name).replace(out / name)
    (work / _JOURNAL).unlink()


def clean_up(work: Path) -> None:
    """Undo a swap that did not finish, and remove `work`. It can be interrupted and repeated."""
    out = work.parent
    if (work / _JOURNAL).exists():
        names, keep_in = json.loads((work / _JOURNAL).read_text(encoding="utf-8"))
        for name in reversed(names):
            if not (work / NEW / name).exists() and (out / name).exists():
                (out / name).replace(work / NEW / name)
        folders = [work / _OLD, out / keep_in] if keep_in else [work / _OLD]
        aside = {entry.name: entry for folder in folders for entry in folder.glob("*")}
        for name in _signs_last(aside):
            aside[name].replace(out / name)
        if keep_in and (out / keep_in).exists():
            (out / keep_in).rmdir()
        (work / _JOURNAL).unlink()
    shutil.rmtree(work, ignore_errors=True)  # The guard of a folder within it may be at work too.


def _signs_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name in SIGNS, name))


if __name__ == "__main__":
    sys.stdin.read()  # Returns when the other end of the pipe closes, however its process ended.
    clean_up(Path(sys.argv[1]))
    lock_of(Path(sys.argv[1])).unlink(missing_ok=True)
