"""DICOM SEG files: binary, fractional or label map, with or without their empty slices."""

from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import Frame, read_dataset
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.voxels import SAME_PLACE_MM, by_height, check_series, lattice, stored_values
from brainrl.imaging.formats.segments import Segment
from brainrl.imaging.geometry import Volume


def read_dicom_seg(series: Series) -> list[Segment]:
    check_series(series)
    frames, heights_mm = by_height(series.frames)
    heights_mm -= heights_mm[0]
    step_mm = _step_mm(heights_mm, frames[0])
    slices = np.rint(heights_mm / step_mm).astype(int)
    grid = lattice(series, frames, slices, step_mm)
    dataset = read_dataset(series.files[0])
    stored = {path: stored_values(path, series) for path in series.files}
    kind = dataset.get("SegmentationType")
    least = int(dataset.get("MaximumFractionalValue") or 255) / 2 if kind == "FRACTIONAL" else 1
    segments = []
    for item in dataset.get("SegmentSequence") or ():
        if not (number := int(item.get("SegmentNumber") or 0)):
            continue  # A label map's background.
        inside = np.zeros(grid.shape, bool, order="F")
        for frame, k in zip(frames, slices, strict=True):
            pixels = stored[frame.path][frame.index].T
            if kind == "LABELMAP" or frame.segment == number:
                inside[..., k] |= pixels == number if kind == "LABELMAP" else pixels >= least
        name = str(item.get("SegmentLabel") or "")
        segments.append(Segment(name, number, Volume(inside, grid.affine), (1,), _coded_meaning(item)))
    if not segments:
        raise InputError("a segmentation without segments", about=series)
    return segments


def _step_mm(heights_mm: np.ndarray, frame: Frame) -> float:
    """Empty slices are usually left out, so the nearest two need not be neighbors."""
    gaps_mm = np.diff(heights_mm)
    gaps_mm = gaps_mm[gaps_mm > SAME_PLACE_MM]
    if not len(gaps_mm):
        return frame.spacing_mm or frame.thickness_mm or 1.0
    nearest_mm = float(gaps_mm.min())
    is_sparse = frame.thickness_mm and nearest_mm > 2.5 * frame.thickness_mm
    declared_mm = frame.spacing_mm or (frame.thickness_mm if is_sparse else None) or nearest_mm
    is_even = (np.abs(gaps_mm / declared_mm - np.rint(gaps_mm / declared_mm).clip(1)) < 0.1).all()
    # Positions are rounded, so the whole height measures the step better than any one gap.
    return float(heights_mm[-1] / np.rint(gaps_mm / (declared_mm if is_even else nearest_mm)).sum())


def _coded_meaning(item: Any) -> str:
    """Such as "Left Amygdala"."""
    kinds = list(item.get("SegmentedPropertyTypeCodeSequence") or ())
    sides = [one for kind in kinds for one in kind.get("SegmentedPropertyTypeModifierCodeSequence") or ()]
    return " ".join(str(code.get("CodeMeaning", "")) for code in (*sides, *kinds))
