"""A label map as a DICOM SEG file that refers to the series it was made from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from brainrl import __version__
from brainrl.errors import InputError
from brainrl.imaging.dicom.seg_sources import Sources
from brainrl.imaging.dicom.voxels import stacked
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import Part
from brainrl.imaging.resample import resample
from brainrl.imaging.study import Study

_ALTERED = Code("49755003", "SCT", "Morphologically abnormal structure")
_ANATOMY = Code("91723000", "SCT", "Anatomical structure")
_SIDES = {"left": codes.SCT.Left, "right": codes.SCT.Right}
_SERIES_OFFSET = 1000


def write_dicom_seg(path: Path, study: Study, labels: Volume, segments: Mapping[int, Part]) -> None:
    """Write `labels`, on any grid, onto the slices of the study's reference series: see `Study.is_dicom`.

    The file has the patient's and the study's tags, so that an archive files it with its images.

    Raises:
        InputError: If no valid SEG can refer to the series. The reason holds no name and no path.
    """
    series = study.images[study.reference_name].series if study.is_dicom else None
    if series is None:
        raise InputError(f"the {study.reference_name} image is not DICOM, so no SEG can refer to it")
    frames, grid = stacked(series)
    sources = Sources(frames, grid)
    on_slices = resample(labels, grid, nearest=True).array.T
    numbered = np.zeros(on_slices.shape, np.uint8)
    for number, value in enumerate(segments, 1):  # DICOM numbers its segments from 1, without gaps.
        numbered[on_slices == value] = number
    segmentation = highdicom.seg.Segmentation(
        source_images=sources.slices,
        pixel_array=numbered,
        segmentation_type="BINARY",
        segment_descriptions=[_described(number, part) for number, part in enumerate(segments.values(), 1)],
        omit_empty_frames=bool(numbered.any()),
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_OFFSET + abs(int(series.tags.number or 0)) % 10**6,
        series_description="BrainRL segmentation, for research only",
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="BrainRL",
        manufacturer_model_name="BrainRL",
        software_versions=__version__,
        device_serial_number="0",
        specific_character_set="ISO_IR 192",
    )
    sources.refer_to_files(segmentation)
    segmentation.save_as(path)


def _described(number: int, part: Part) -> Any:
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=part.title.capitalize(),
        segmented_property_category=_ANATOMY if part.is_anatomy else _ALTERED,
        segmented_property_type=Code(part.code[0], "SCT", part.code[1]),
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            name="BrainRL", family=codes.DCM.ArtificialIntelligence, version=__version__
        ),
        anatomic_regions=[codes.SCT.Brain],
    )
    if part.side:
        modifier = highdicom.sr.CodedConcept.from_code(_SIDES[part.side])
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [
            modifier
        ]
    return description
