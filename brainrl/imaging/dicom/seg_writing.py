"""A label map as a DICOM SEG file that refers to the series it was made from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from brainrl import __version__
from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import Frame, read_dataset
from brainrl.imaging.dicom.voxels import stacked
from brainrl.imaging.geometry import Grid, Volume
from brainrl.imaging.resample import resample
from brainrl.imaging.study import Study

_ALTERED = Code("49755003", "SCT", "Morphologically abnormal structure")
_ANATOMY = Code("91723000", "SCT", "Anatomical structure")
_NEOPLASM = Code("108369006", "SCT", "Neoplasm")
_HIPPOCAMPUS = Code("5366008", "SCT", "Hippocampus")
# A segment's label, category, type and side. SNOMED has one code for a tumor, enhancing or not.
_MEANINGS = {
    "necrosis": ("Necrosis", _ALTERED, codes.SCT.Necrosis, None),
    "edema": ("Edema", _ALTERED, codes.SCT.Edema, None),
    "enhancing": ("Enhancing tumor", _ALTERED, _NEOPLASM, None),
    "whole": ("Whole tumor", _ALTERED, _NEOPLASM, None),
    "left hippocampus": ("Left hippocampus", _ANATOMY, _HIPPOCAMPUS, codes.SCT.Left),
    "right hippocampus": ("Right hippocampus", _ANATOMY, _HIPPOCAMPUS, codes.SCT.Right),
}
# The standard lets these be empty, and anonymizers remove them altogether.
_MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)  # fmt: skip
_SERIES_OFFSET = 1000


def write_dicom_seg(path: Path, study: Study, labels: Volume, segments: Mapping[int, str]) -> None:
    """Write `labels`, on any grid, onto the slices of the study's reference series: see `Study.is_dicom`.

    `segments` names each label: necrosis, edema, enhancing, whole, left hippocampus or right hippocampus.
    The file has the patient's and the study's tags, so that an archive files it with its images.
    """
    series = study.images[study.reference_name].series if study.is_dicom else None
    if series is None:
        raise InputError(f"{study.describe(study.reference_name)}: not DICOM, so no SEG can refer to it")
    frames, grid = stacked(series)
    descriptions = [_described(number, name) for number, name in enumerate(segments.values(), 1)]
    on_slices = resample(labels, grid, nearest=True).array.T
    numbered = np.zeros(on_slices.shape, np.uint8)
    for number, value in enumerate(segments, 1):  # DICOM numbers its segments from 1, without gaps.
        numbered[on_slices == value] = number
    try:
        segmentation = _segmentation(frames, grid, numbered, descriptions, series.tags.number)
    except (AttributeError, ValueError, TypeError) as error:
        # highdicom's message can quote a tag, such as the patient's name.
        raise InputError(
            f"{series}: lacks tags that a DICOM SEG must refer to, or has invalid ones"
        ) from error
    segmentation.save_as(path)


def _segmentation(
    frames: list[Frame], grid: Grid, numbered: np.ndarray, descriptions: list[Any], number: str
) -> Any:
    sources = _sources(list(dict.fromkeys(frame.path for frame in frames)))
    if len(sources) == 1 and "PerFrameFunctionalGroupsSequence" in sources[0]:
        _share_geometry(sources[0], frames[0].index)
        # The file's own frame order, which may include frames of another echo.
        pixels = np.zeros((int(sources[0].NumberOfFrames), *numbered.shape[1:]), np.uint8)
        pixels[[frame.index for frame in frames]] = numbered
        numbered = pixels
    step_mm = abs(np.linalg.det(grid.affine[:3, :3])) / np.prod(frames[0].pixel_ji_mm)
    return highdicom.seg.Segmentation(
        source_images=sources,
        pixel_array=numbered,
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        pixel_measures=highdicom.PixelMeasuresSequence(
            frames[0].pixel_ji_mm, frames[0].thickness_mm or step_mm, round(float(step_mm), 6)
        ),
        omit_empty_frames=bool(numbered.any()),
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_OFFSET + abs(int(number or 0)) % 10**6,
        series_description="BrainRL segmentation, for research only",
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="BrainRL",
        manufacturer_model_name="BrainRL",
        software_versions=__version__,
        device_serial_number="0",
        specific_character_set="ISO_IR 192",
    )


def _sources(paths: list[Path]) -> list[Any]:
    sources, spare = [read_dataset(path) for path in paths], (highdicom.UID(), highdicom.UID())
    for source in sources:
        source.decode()
        for keyword in _MAY_BE_EMPTY:
            setattr(source, keyword, source.get(keyword, ""))
        source.FrameOfReferenceUID = source.get("FrameOfReferenceUID") or spare[0]
        source.StudyInstanceUID = source.get("StudyInstanceUID") or spare[1]
    return sources


def _share_geometry(source: Any, index: int) -> None:
    """Philips and Siemens repeat in every frame what highdicom looks for among the shared groups."""
    source.SharedFunctionalGroupsSequence = source.get("SharedFunctionalGroupsSequence") or [Dataset()]
    own = source.PerFrameFunctionalGroupsSequence[index]
    for keyword in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        if keyword in own:
            source.SharedFunctionalGroupsSequence[0].add(own[keyword])


def _described(number: int, name: str) -> Any:
    label, category, kind, side = _MEANINGS[name]
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=label,
        segmented_property_category=category,
        segmented_property_type=kind,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            name="BrainRL", family=codes.DCM.ArtificialIntelligence, version=__version__
        ),
        anatomic_regions=[codes.SCT.Brain],
    )
    if side:
        modifier = highdicom.sr.CodedConcept.from_code(side)
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [
            modifier
        ]
    return description
