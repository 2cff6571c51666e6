"""What the header of one DICOM file says, for classic and enhanced (multi-frame) files alike."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from brainrl.imaging.dicom.patients import Patient

_MR_STORAGE = "1.2.840.10008.5.1.4.1.1.4"
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
COMPONENTS = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
_CACHED_HEADERS = 200_000  # An archive in one folder is gone through for each of its series.


@dataclass(frozen=True, slots=True)
class Tags:
    """What a file says about its series. `drawn_on` has the UIDs of the series that a SEG refers to."""

    patient: Patient = field(default_factory=Patient)
    study_uid: str = ""
    series_uid: str = ""
    frame_of_reference: str = ""
    date: str = ""
    age: str = ""
    number: str = ""
    modality: str = ""
    description: str = ""
    protocol: str = ""
    image_type: frozenset[str] = frozenset()
    scanning: frozenset[str] = frozenset()
    weighting: str = ""
    contrast_agent: str = ""
    repetition_ms: float | None = None
    inversion_ms: float | None = None
    is_color: bool = False
    is_ours: bool = False
    drawn_on: frozenset[str] = frozenset()

    @property
    def title(self) -> str:
        return self.description or self.protocol


@dataclass(frozen=True, slots=True)
class Frame:
    """One slice. Positions and directions are DICOM's own, LPS; they are empty if the file has none."""

    path: Path
    index: int
    shape_ji: tuple[int, int]
    position_lps_mm: tuple[float, ...]
    directions_lps: tuple[float, ...]
    pixel_ji_mm: tuple[float, ...]
    spacing_mm: float | None
    thickness_mm: float | None
    slope: float
    intercept: float
    echo_ms: float | None
    component: str
    instance: float | None
    segment: int
    is_inverted: bool


@dataclass(frozen=True, slots=True)
class Header:
    """`stack` is set for a file that holds a whole stack. A damaged file has no frames."""

    path: Path
    tags: Tags
    frames: tuple[Frame, ...] = ()
    stack: str = ""


def is_dicom(path: Path) -> bool:
    """By content, since DICOM files have any name. Old ones lack the preamble, and start with a tag."""
    if not path.is_file():
        return False
    start = _start(path)
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0")


def headers_in(folder: Path, *, nested: bool = True) -> Iterator[Header]:
    """The headers of the images in a folder. Reports, indexes and other files are passed over."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        repeated = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if nested and not repeated and name[0] != ".")
        for name in sorted(names) if not repeated else ():
            # Siemens starts a file's name with the patient's, and so with a dot if that was wiped.
            if name.upper() != "DICOMDIR" and (header := read_header(Path(parent, name))):
                yield header


def read_header(path: Path) -> Header | None:
    """None for a file that is not a DICOM image."""
    if not path.is_file():
        return None
    status = path.stat()
    return _cached_header(path, status.st_ino, status.st_mtime_ns, status.st_size)


def read_dataset(path: Path, *, pixels: bool = False) -> Any:
    import pydicom  # Slow to import, and other formats do not need it.

    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        syntaxes = pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.ImplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntaxes[bool(dataset.original_encoding[0])]
    return dataset


@lru_cache(maxsize=_CACHED_HEADERS)
def _cached_header(path: Path, *version: int) -> Header | None:
    if not is_dicom(path):
        return None
    try:
        dataset = read_dataset(path)
        if not (dataset.get("Rows") and dataset.get("Columns")):
            # Even its class may be cut short. Without the preamble, it may be no DICOM file at all.
            is_image = any(f"{_MR_STORAGE}.{kind}".startswith(storage_class(dataset)) for kind in (1, 4))
            return Header(path, _tags(dataset, [])) if is_image and dataset.preamble else None
        shared = list(dataset.get("SharedFunctionalGroupsSequence") or ())
        groups = [[own, *shared] for own in dataset.get("PerFrameFunctionalGroupsSequence") or ()] or [shared]
        frames = tuple(_frame(path, index, dataset, own) for index, own in enumerate(groups))
        tags = _shared(_tags(dataset, groups[0]))
        if len(frames) != (_number(dataset.get("NumberOfFrames")) or 1):
            return Header(path, tags) if "PerFrameFunctionalGroupsSequence" in dataset else None
        whole = len(frames) > 1 or tags.modality == "SEG"
        stack = dataset.get("ConcatenationUID") or dataset.get("SOPInstanceUID") or path.name
        return Header(path, tags, frames, str(stack) if whole else "")
    except Exception:  # pydicom fails on damaged bytes in a dozen ways.
        return Header(path, Tags()) if _start(path)[128:] == b"DICM" else None


@lru_cache
def _shared(tags: Tags) -> Tags:
    """One copy for all the files of a series."""
    return tags


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)


def storage_class(dataset: Any) -> str:
    return str(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", ""))


def _tags(dataset: Any, groups: list[Any]) -> Tags:
    def text(keyword: str) -> str:
        return " ".join(str(dataset.get(keyword) or "").split())

    def number(sequence: str, keyword: str) -> float | None:
        return _number(_value(dataset, groups, sequence, keyword))

    agents = [str(one.get("CodeMeaning", "given")) for one in dataset.get("ContrastBolusAgentSequence") or ()]
    if _value(dataset, groups, "ContrastBolusUsageSequence", "ContrastBolusAgentAdministered") == "NO":
        agents = []
    captured = {"DERIVED"} if storage_class(dataset).startswith(_SECONDARY_CAPTURE) else set()
    referred = dataset.get("ReferencedSeriesSequence") or () if text("Modality") == "SEG" else ()
    series_number = _number(dataset.get("SeriesNumber"))
    return Tags(
        patient=Patient(text("PatientID"), text("PatientName"), text("PatientBirthDate")),
        study_uid=text("StudyInstanceUID"),
        series_uid=text("SeriesInstanceUID"),
        frame_of_reference=text("FrameOfReferenceUID"),
        date=text("StudyDate"),
        age=text("PatientAge"),
        number="" if series_number is None else str(int(series_number)),
        modality=text("Modality").upper(),
        description=text("SeriesDescription"),
        protocol=text("ProtocolName"),
        image_type=frozenset({*_codes(dataset.get("ImageType")), *captured}),
        scanning=frozenset(_codes(dataset.get("ScanningSequence"))),
        weighting=text("AcquisitionContrast"),
        contrast_agent=text("ContrastBolusAgent") or " ".join(agents),
        repetition_ms=number("MRTimingAndRelatedParametersSequence", "RepetitionTime"),
        inversion_ms=number("", "InversionTime") or number("MRModifierSequence", "InversionTimes"),
        is_color=dataset.get("SamplesPerPixel", 1) != 1 or "PALETTE" in text("PhotometricInterpretation"),
        is_ours=text("Manufacturer") == "BrainRL",
        drawn_on=frozenset(str(one.get("SeriesInstanceUID")) for one in referred),
    )


def _frame(path: Path, index: int, dataset: Any, groups: list[Any]) -> Frame:
    def value(sequence: str, keyword: str) -> Any:
        return _value(dataset, groups, sequence, keyword)

    component = value("MRImageFrameTypeSequence", "ComplexImageComponent")
    return Frame(
        path=path,
        index=index,
        shape_ji=(int(dataset.Rows), int(dataset.Columns)),
        position_lps_mm=_numbers(value("PlanePositionSequence", "ImagePositionPatient"), 3),
        directions_lps=_numbers(value("PlaneOrientationSequence", "ImageOrientationPatient"), 6),
        pixel_ji_mm=_numbers(value("PixelMeasuresSequence", "PixelSpacing"), 2),
        spacing_mm=abs(_number(value("PixelMeasuresSequence", "SpacingBetweenSlices")) or 0) or None,
        thickness_mm=abs(_number(value("PixelMeasuresSequence", "SliceThickness")) or 0) or None,
        slope=_number(value("PixelValueTransformationSequence", "RescaleSlope")) or 1.0,
        intercept=_number(value("PixelValueTransformationSequence", "RescaleIntercept")) or 0.0,
        echo_ms=_number(value("MREchoSequence", "EffectiveEchoTime") or dataset.get("EchoTime")),
        component=min(COMPONENTS & {*_codes(component or dataset.get("ImageType"))}, default=""),
        instance=_number(dataset.get("InstanceNumber")),
        segment=int(_number(value("SegmentIdentificationSequence", "ReferencedSegmentNumber")) or 0),
        is_inverted=dataset.get("PhotometricInterpretation") == "MONOCHROME1",
    )


def _value(dataset: Any, groups: list[Any], sequence: str, keyword: str) -> Any:
    """An enhanced file has it in a frame's own groups or in the shared ones; a classic file, at the top."""
    items = [item for group in groups for item in group.get(sequence) or ()]
    return next((item.get(keyword) for item in items if keyword in item), dataset.get(keyword))


def _codes(value: Any) -> list[str]:
    return [str(code).upper() for code in ([value] if isinstance(value, str) else value or ())]


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None


def _numbers(values: Any, count: int) -> tuple[float, ...]:
    found = [_number(value) for value in values] if hasattr(values, "__iter__") else []
    valid = tuple(value for value in found if value is not None)
    return valid if len(valid) == len(found) == count else ()
