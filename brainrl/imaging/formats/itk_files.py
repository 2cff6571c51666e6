"""NRRD and MetaImage files, read by ITK. It takes every file for LPS and millimeters, so we check those."""

import os
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.formats.limits import NO_ORIENTATION, checked_shape
from brainrl.imaging.geometry import LPS_TO_RAS, SCANNER_FORMS, Volume

ITK_FORMATS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
_COMPRESSED_BODY = re.compile(
    rb"\nencoding: gz.*?\n\r?\n|\nCompressedData = True.*?ElementDataFile = LOCAL\r?\n", re.DOTALL
)
_ANATOMICAL_SPACE = re.compile(r"ras|las|lps|right.?anterior.?superior|left.?(?:an|pos)terior.?superior")
_MM_PER_UNIT = {
    r"mm|millimet(?:er|re)s?|\?*": 1.0,
    r"cm|centimet(?:er|re)s?": 10.0,
    r"m|met(?:er|re)s?": 1000.0,
    r"[uµμ]m|microns?|micromet(?:er|re)s?": 0.001,
}
_HEADER_BYTES = 2**16
_MAX_LAYERS = 16
_STDERR = 2
_muting = threading.Lock()
_saved_stderr: list[int] = []


@contextmanager
def quiet_itk() -> Iterator[None]:
    """ITK's C libraries print their complaints, with the file's path. Several threads may be in here."""
    with _muting, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        _saved_stderr.append(os.dup(_STDERR))
        os.dup2(nowhere.fileno(), _STDERR)
    try:
        yield
    finally:
        with _muting:  # The last thread to leave restores what the first one saved.
            os.dup2(saved := _saved_stderr.pop(), _STDERR)
            os.close(saved)


def read_with_itk(path: Path, *, layered: bool = False) -> tuple[list[Volume], dict[str, str]]:
    """The image and its header's fields. With `layered`, a Slicer segmentation gives a volume per layer."""
    import SimpleITK as sitk  # Slow to import, and NIfTI studies do not need it.

    reader, kind = sitk.ImageFileReader(), ITK_FORMATS.get(path.suffix.lower(), "")
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    kind = "NrrdImageIO" if start.startswith(b"NRRD") else kind
    units_mm = _checked_units_mm(path, start, kind == "NrrdImageIO") if kind else np.ones(3)
    try:
        with quiet_itk():
            reader.SetFileName(str(path))
            reader.SetImageIO(kind)
            reader.ReadImageInformation()
            fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
            layers = reader.GetNumberOfComponents()
            has_layers = layered and "Segment0_ID" in fields and layers <= _MAX_LAYERS
            shape = checked_shape(path, reader.GetSize(), 1 if has_layers else layers)
            if fields.get("sform_code") == fields.get("qform_code") == "0":  # Analyze.
                raise InputError(NO_ORIENTATION, about=path)
            _verify_checksum(path.read_bytes())
            image = reader.Execute()
    except (RuntimeError, zlib.error) as error:
        raise InputError("unreadable, it is truncated, damaged or not an image", about=path) from error
    dimensions = image.GetDimension()
    used = min(dimensions, 3)
    affine_lps = np.eye(4)
    axes = np.reshape(image.GetDirection(), (dimensions, dimensions)) * image.GetSpacing()
    affine_lps[:used, :used] = axes[:used, :used]
    affine_lps[:used, 3] = image.GetOrigin()[:used]
    affine_lps[:3] *= units_mm[:, None]
    arrays = sitk.GetArrayFromImage(image).T.reshape((layers, *shape), order="F")
    return [Volume(array, LPS_TO_RAS @ affine_lps, SCANNER_FORMS) for array in arrays], fields


def _verify_checksum(content: bytes) -> None:
    """ITK does not, and returns wrong voxels from a damaged NRRD or MetaImage file."""
    header = _COMPRESSED_BODY.search(content[:_HEADER_BYTES])
    if header and len(content) > header.end():
        zlib.decompress(content[header.end() :], wbits=zlib.MAX_WBITS | 32)


def _checked_units_mm(path: Path, start: bytes, is_nrrd: bool) -> np.ndarray:
    """The length of a unit along each axis of space, for a header that places its voxels in a patient."""
    header = re.split(rb"\r?\n\r?\n" if is_nrrd else b"ElementDataFile", start)[0].decode(errors="replace")
    lines = (line.partition(": " if is_nrrd else "=") for line in header.lower().splitlines())
    fields = {name.replace(" ", ""): value.strip() for name, _, value in lines}
    if (dimensions := fields.get("dimension" if is_nrrd else "ndims")) is None:
        return np.ones(3)  # ITK will find it damaged.
    if dimensions in ("1", "2"):
        raise InputError(
            "a 2D image, which has no place in the patient; save it as a volume of one slice, "
            "with its orientation",
            about=path,
        )
    units = (_nrrd_units if is_nrrd else _metaimage_units)(path, fields)
    return np.array([_length_mm(path, unit) for unit in units])


def _nrrd_units(path: Path, fields: dict[str, str]) -> list[str]:
    if not (_ANATOMICAL_SPACE.match(fields.get("space", "")) and "(" in fields.get("spacedirections", "")):
        raise InputError(NO_ORIENTATION, about=path)
    return [*re.findall(r'"([^"]*)"', fields.get("spaceunits", "")), "", "", ""][:3]


def _metaimage_units(path: Path, fields: dict[str, str]) -> list[str]:
    code = fields.get("anatomicalorientation", "")[:3]
    if not all(set(code) & set(ends) for ends in ("rl", "ap", "si")):
        raise InputError(NO_ORIENTATION, about=path)
    # ITK goes by the matrix alone, and calls the identity RAI. Other programs read a code both ways.
    matrix = next(
        (fields[name] for name in ("transformmatrix", "rotation", "orientation") if name in fields), ""
    )
    if code != "rai" and re.sub(r"\.0*\b|-(?=0)|[\s.]", "", matrix) in ("", "100010001"):
        raise InputError(
            "its AnatomicalOrientation and TransformMatrix disagree, so left and right are unknown",
            about=path,
        )
    return [fields.get("distanceunits", "")] * 3


def _length_mm(path: Path, unit: str) -> float:
    for pattern, length_mm in _MM_PER_UNIT.items():
        if re.fullmatch(pattern, unit):
            return length_mm
    raise InputError(f"its unit of length, '{unit}', is none of mm, cm, m and um", about=path)
