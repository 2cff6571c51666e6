"""Zip files and their like. BrainRL does not unpack them: that would leave patient data in a temp folder."""

from pathlib import Path

from brainrl.errors import InputError

_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def is_packed(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


def check_not_packed(path: Path) -> None:
    """For a file; or for a folder in which nothing else was of use."""
    if is_packed(path):
        raise InputError("a zip or similar archive; unpack it first", about=path)
    if path.is_dir() and any(map(is_packed, path.iterdir())):
        raise InputError("has nothing to read but a zip or similar archive; unpack it first", about=path)
