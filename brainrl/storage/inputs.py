"""What every input file is checked for, before its format matters."""

from pathlib import Path

from brainrl.errors import InputError

# BrainRL does not unpack these: that would leave patient data in a temp folder.
_PACKED_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def check_is_file(path: Path, needed: str) -> None:
    if not path.is_file():
        raise InputError(f"a folder, not {needed}" if path.is_dir() else "no such file", about=path)
    check_not_packed(path)


def check_not_packed(path: Path) -> None:
    """For a file; or for a folder in which nothing else was of use."""
    if _is_packed(path):
        raise InputError("a zip or similar archive; unpack it first", about=path)
    if path.is_dir() and any(map(_is_packed, path.iterdir())):
        raise InputError("has nothing to read but a zip or similar archive; unpack it first", about=path)


def _is_packed(path: Path) -> bool:
    return path.name.lower().endswith(_PACKED_SUFFIXES) and path.is_file()
