"""Paths that reach into a file or folder, and paths that keep a patient's name to themselves.

`FOLDER#5` is DICOM series 5 in that folder, and `FILE.nii.gz#2` is one volume of a 4D file. A part of a path
that reads `hidden-` and eight digits stands for the one entry of its folder whose name has that digest.
"""

import hashlib
import re
import unicodedata
from pathlib import Path

_HIDDEN = re.compile(r"hidden-[0-9a-f]{8}")


def digest(*parts: object) -> str:
    """Eight hexadecimal digits that are the same on every machine."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def address_of(path: Path, part: str | int) -> Path:
    return Path(f"{path}#{part}")


def split_address(address: Path) -> tuple[Path, str]:
    """The file or folder, and the part of it that is meant. A name that really holds a # comes first."""
    whole = revealed(address)
    name, mark, part = address.name.rpartition("#")
    if not mark or whole.exists() or not (inner := revealed(address.parent / name)).exists():
        return whole, ""
    return inner, part


def revealed(path: Path) -> Path:
    """The real path. It also finds a name whose accents macOS has encoded in its own way."""
    real = Path()
    for name in path.parts:
        is_lost = (_HIDDEN.fullmatch(name) or not name.isascii()) and not (real / name).exists()
        wanted = name if _HIDDEN.fullmatch(name) else hidden_name(name)
        entries = real.iterdir() if is_lost and real.is_dir() else ()
        real = next((entry for entry in entries if hidden_name(entry.name) == wanted), real / name)
    return real


def hidden_name(name: str) -> str:
    return f"hidden-{digest(unicodedata.normalize('NFC', name))}"
