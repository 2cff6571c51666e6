"""The slices that a DICOM SEG is built on: clean stand-ins for a series' files, with no invalid value.

highdicom copies whatever its sources hold, and refuses much that scanners and anonymizers write. So it gets
one plain MR image for each slice, and its references are then pointed at the real ones.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.uid import MRImageStorage, generate_uid
from pydicom.valuerep import DA, TM, format_number_as_ds, validate_value

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import Frame, read_dataset, storage_class
from brainrl.imaging.geometry import Grid, nearest_rotation

# The standard lets the first be empty, and the second be absent.
_REQUIRED = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)  # fmt: skip
_OPTIONAL = ("IssuerOfPatientID", "PatientAge", "StudyDescription")
_UID = re.compile(r"(?!2\.999\.)[12](?:\.(?:0|[1-9]\d*))+")  # 2.999 is kept for examples.
_MAX_BYTES = {"SH": 16, "LO": 64, "PN": 64, "UI": 64}


class Sources:
    """`slices` has one stand-in for each frame."""

    def __init__(self, frames: Sequence[Frame], grid: Grid) -> None:
        files = {path: read_dataset(path) for path in dict.fromkeys(frame.path for frame in frames)}
        shared = _identity(files[frames[0].path]) | _plane(frames[0], grid)
        if any(file.get("LossyImageCompression") == "01" for file in files.values()):
            shared["LossyImageCompression"] = "01"
        self.slices: list[Dataset] = []
        self._real: dict[str, tuple[str, str, int | None]] = {}
        for frame in frames:
            file, stand_in = files[frame.path], _dataset(shared)
            stand_in.SOPInstanceUID = generate_uid()
            stand_in.ImagePositionPatient = _decimals(frame.position_lps_mm)
            self.slices.append(stand_in)
            self._real[stand_in.SOPInstanceUID] = (
                _checked_uid(storage_class(file), "SOP Class"),
                _checked_uid(file.get("SOPInstanceUID"), "SOP Instance"),
                frame.index + 1 if "PerFrameFunctionalGroupsSequence" in file else None,
            )
        if len(set(self._real.values())) < len(frames):
            raise InputError("the series' slices share a SOP Instance UID, so a SEG cannot refer to each")

    def refer_to_files(self, segmentation: Dataset) -> None:
        """Replace every reference to a stand-in."""
        for groups in segmentation.PerFrameFunctionalGroupsSequence:
            reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
            if reference.ReferencedSOPInstanceUID not in self._real:
                continue  # The segments of one slice may share their reference.
            storage, instance, frame_number = self._real[reference.ReferencedSOPInstanceUID]
            reference.update(_reference(storage, instance))
            if frame_number:
                reference.ReferencedFrameNumber = frame_number
        files = [_reference(*uids) for uids in dict.fromkeys(real[:2] for real in self._real.values())]
        segmentation.SourceImageSequence = files
        segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = files


def _identity(file: Dataset) -> dict[str, Any]:
    """The patient, the study and the series. An invalid value is left out, as if it were unknown."""
    tags: dict[str, Any] = {keyword: _valid_text(file, keyword) for keyword in _REQUIRED}
    tags |= {keyword: text for keyword in _OPTIONAL if (text := _valid_text(file, keyword))}
    if file.get("PatientIdentityRemoved") == "YES":
        method = _valid_text(file, "DeidentificationMethod") or "As in the source images"
        tags |= {"PatientIdentityRemoved": "YES", "DeidentificationMethod": method}
    frame_of_reference = file.get("FrameOfReferenceUID")
    others = [file.get(f"{level}InstanceUID") for level in ("Study", "Series")]
    if not _is_uid(frame_of_reference) or frame_of_reference in others:
        frame_of_reference = generate_uid()
    return tags | {
        "Modality": "MR",
        "SOPClassUID": MRImageStorage,
        "StudyInstanceUID": _checked_uid(file.get("StudyInstanceUID") or generate_uid(), "Study Instance"),
        "SeriesInstanceUID": _checked_uid(file.get("SeriesInstanceUID"), "Series Instance"),
        "FrameOfReferenceUID": frame_of_reference,
    }


def _plane(frame: Frame, grid: Grid) -> dict[str, Any]:
    """One for all slices. Files round their directions, each in its own way, until they are askew."""
    spacing_mm = grid.voxel_mm3 / np.prod(frame.pixel_ji_mm)
    row, column = np.reshape(frame.directions_lps, (2, 3))
    directions = nearest_rotation(np.array([row, column, np.cross(row, column)]))[:2]
    return {
        "Rows": frame.shape_ji[0],
        "Columns": frame.shape_ji[1],
        "ImageOrientationPatient": _decimals(directions.ravel().round(10)),
        "PixelSpacing": _decimals(frame.pixel_ji_mm),
        "SliceThickness": _decimals([frame.thickness_mm or spacing_mm])[0],
        "SpacingBetweenSlices": _decimals([round(spacing_mm, 6)])[0],
    }


def _valid_text(file: Dataset, keyword: str) -> str:
    kind = dictionary_VR(keyword)
    try:
        value = file.get(keyword) or ""
        text = str(value).rstrip("^ ") if kind == "PN" and str(value).count("^") > 4 else str(value).strip()
        validate_value(kind, text, config.RAISE)
        {"DA": DA, "TM": TM}.get(kind, str)(text)
    except (ValueError, TypeError):
        return ""
    groups = text.split("=") if kind == "PN" else [text]
    is_valid = (
        (not value or file[keyword].VM == 1)
        and text.replace("\u3000", " ").isprintable()
        and len(text.encode()) <= _MAX_BYTES.get(kind, 16)
        and (kind != "PN" or all(group.count("^") <= 4 for group in groups))
        and (keyword != "PatientSex" or text in ("M", "F", "O"))
    )
    return text if is_valid else ""


def _is_uid(value: object) -> bool:
    return isinstance(value, str) and bool(_UID.fullmatch(value)) and len(value) <= _MAX_BYTES["UI"]


def _checked_uid(value: object, name: str) -> str:
    if not _is_uid(value):
        raise InputError(
            f"the series' {name} UID is {'invalid' if value else 'missing'}, and a SEG must cite it"
        )
    return str(value)


def _reference(storage: str, instance: str) -> Dataset:
    return _dataset({"ReferencedSOPClassUID": storage, "ReferencedSOPInstanceUID": instance})


def _dataset(tags: Any) -> Dataset:
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def _decimals(values: Any) -> list[str]:
    """A decimal string has at most 16 characters."""
    return [format_number_as_ds(float(value) + 0.0) for value in values]
