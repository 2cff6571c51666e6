"""What ITK passes over in a NRRD or MetaImage header. It takes every file for LPS, and for millimeters."""

import re
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.formats.limits import NO_ORIENTATION

_ANATOMICAL_SPACE = re.compile(r"ras|las|lps|right.?anterior.?superior|left.?(?:an|pos)terior.?superior")
_MM_PER_UNIT = {
    r"mm|millimet(?:er|re)s?|\?*": 1.0,
    r"cm|centimet(?:er|re)s?": 10.0,
    r"m|met(?:er|re)s?": 1000.0,
    r"[uµμ]m|microns?|micromet(?:er|re)s?": 0.001,
}
_FLAT = (
    "a 2D image, which has no place in the patient; save it as a volume of one slice, with its orientation"
)


def checked_nrrd_units_mm(path: Path, start: bytes) -> np.ndarray:
    """The length of a unit along each axis of space, for a header that places its voxels in a patient."""
    fields = _fields(re.split(rb"\r?\n\r?\n", start)[0], ": ")
    if "dimension" not in fields:
        return np.ones(3)  # ITK will find it damaged.
    if fields["dimension"] in ("1", "2"):
        raise InputError(f"{_FLAT}", about=path)
    if not (_ANATOMICAL_SPACE.match(fields.get("space", "")) and "(" in fields.get("spacedirections", "")):
        raise InputError(f"{NO_ORIENTATION}", about=path)
    units = re.findall(r'"([^"]*)"', fields.get("spaceunits", ""))
    return np.array([_length_mm(path, unit) for unit in (*units, "", "", "")[:3]])


def checked_metaimage_units_mm(path: Path, start: bytes) -> np.ndarray:
    """As `checked_nrrd_units_mm`."""
    fields = _fields(start.partition(b"ElementDataFile")[0], "=")
    if "ndims" not in fields:
        return np.ones(3)
    if fields["ndims"] in ("1", "2"):
        raise InputError(f"{_FLAT}", about=path)
    code = fields.get("anatomicalorientation", "")[:3]
    if not all(set(code) & set(ends) for ends in ("rl", "ap", "si")):
        raise InputError(f"{NO_ORIENTATION}", about=path)
    # ITK goes by the matrix alone, and calls the identity RAI. Other programs read a code both ways.
    matrix = next(
        (fields[name] for name in ("transformmatrix", "rotation", "orientation") if name in fields), ""
    )
    if code != "rai" and re.sub(r"\.0*\b|-(?=0)|[\s.]", "", matrix) in ("", "100010001"):
        raise InputError(
            "its AnatomicalOrientation and TransformMatrix disagree, so left and right are unknown",
            about=path,
        )
    return np.full(3, _length_mm(path, fields.get("distanceunits", "")))


def _fields(header: bytes, separator: str) -> dict[str, str]:
    lines = (line.partition(separator) for line in header.decode(errors="replace").lower().splitlines())
    return {name.replace(" ", ""): value.strip() for name, _, value in lines}


def _length_mm(path: Path, unit: str) -> float:
    for pattern, length_mm in _MM_PER_UNIT.items():
        if re.fullmatch(pattern, unit):
            return length_mm
    raise InputError(f"its unit of length, '{unit}', is none of mm, cm, m and um", about=path)
