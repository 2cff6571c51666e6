"""From a DICOM series to a `Volume`. What a header can rule out is ruled out before the pixels are read."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import Frame, read_dataset, read_header
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.weighting import MRI_MODALITIES, NOT_MRI
from brainrl.imaging.formats.itk_files import quiet_itk
from brainrl.imaging.formats.limits import NO_ORIENTATION, checked_shape
from brainrl.imaging.geometry import LPS_TO_RAS, SCANNER_FORMS, Grid, Volume

SAME_PLACE_MM = 0.02
_OFF_LATTICE = 0.2  # Of the distance between slices.
_JPEG = "1.2.840.10008.1.2.4."
_JPEG_BY_ITK = {f"{_JPEG}{number}" for number in (51, 57, 70)}  # 12-bit, and the two lossless kinds.
DAMAGED = "unreadable, a DICOM file of it is truncated or damaged"


def read_series(series: Series) -> Volume:
    frames, grid = stacked(series)
    is_scaled = any((frame.slope, frame.intercept) != (1, 0) for frame in frames)
    by_file: dict[Path, list[tuple[int, Frame]]] = defaultdict(list)
    for k, frame in enumerate(frames):
        by_file[frame.path].append((k, frame))
    slices = [np.empty(0)] * len(frames)
    for path, own in by_file.items():
        stored = stored_values(path, series)
        for k, frame in own:
            pixels = stored[frame.index]
            slices[k] = (pixels * frame.slope + frame.intercept).astype(np.float32) if is_scaled else pixels
    array = np.stack(slices).T
    if frames[0].is_inverted:  # In MONOCHROME1 the highest value is black: it becomes the zero of no signal.
        array = np.subtract(array.max(), array, dtype=np.float32)
    return Volume(array, grid.affine, SCANNER_FORMS)


def stacked(series: Series) -> tuple[list[Frame], Grid]:
    """The frames in the order of the volume's third axis, and its grid. A tilted stack keeps its shear."""
    check_series(series)
    frames, heights_mm = by_height(_without_copies(series))
    gaps_mm, first = np.diff(heights_mm), frames[0]
    if repeats := np.count_nonzero(gaps_mm < SAME_PLACE_MM):
        raise InputError(
            f"{repeats} of {len(frames)} slices are duplicates, at the position of another; "
            "it holds several volumes, or altered copies of files",
            about=series,
        )
    step_mm = float(np.quantile(gaps_mm, 0.25, method="lower")) if len(gaps_mm) else 0.0
    numbers = np.diff([frame.instance or 0 for frame in frames])
    if first.spacing_mm and step_mm > 1.5 * first.spacing_mm and (np.abs(numbers) > 1).all():
        step_mm = first.spacing_mm  # Every other slice is gone.
    if missing := int((np.rint(gaps_mm / step_mm) - 1).clip(0).sum()):
        raise InputError(
            f"{missing} of {len(frames) + missing} slices are missing; "
            f"there is a gap of {gaps_mm.max():.1f} mm where slices are {step_mm:.1f} mm apart",
            about=series,
        )
    return frames, lattice(series, frames, np.arange(len(frames)), first.spacing_mm or first.thickness_mm)


def check_series(series: Series) -> None:
    modality = series.tags.modality
    if modality not in (*MRI_MODALITIES, "SEG"):
        raise InputError(NOT_MRI.format(modality), about=series)
    if series.is_damaged:
        raise InputError(DAMAGED, about=series)
    rows, columns = series.frames[0].shape_ji
    checked_shape(series, (columns, rows, len(series.frames)), 3 if series.tags.is_color else 1)
    if len({frame.is_inverted for frame in series.frames}) > 1:
        raise InputError("some of its slices are inverted (MONOCHROME1), and others are not", about=series)
    if not series.is_placed:
        raise InputError(NO_ORIENTATION, about=series)


def by_height(frames: Sequence[Frame]) -> tuple[list[Frame], np.ndarray]:
    """The frames along their normal, and where they are on it. File names and numbers can lie."""
    heights_mm = np.array([frame.position_lps_mm for frame in frames]) @ _normal(frames[0])
    order = np.argsort(heights_mm, kind="stable")
    return [frames[index] for index in order], heights_mm[order]


def lattice(series: Series, frames: Sequence[Frame], slices: np.ndarray, lone_mm: float | None) -> Grid:
    """The grid on which sorted frames are the given slices. A lone slice is `lone_mm` thick."""
    first, positions = frames[0], np.array([frame.position_lps_mm for frame in frames])
    step = (positions[-1] - positions[0]) / slices[-1] if slices[-1] else _normal(first) * (lone_mm or 1)
    off_mm = np.linalg.norm(positions - positions[0] - np.outer(slices, step), axis=1).max()
    if off_mm > _OFF_LATTICE * np.linalg.norm(step):
        raise InputError(f"its slices are unevenly spaced, by up to {off_mm:.1f} mm", about=series)
    along_row, along_column = np.reshape(first.directions_lps, (2, 3))
    affine_lps = np.eye(4)
    affine_lps[:3] = np.column_stack(
        [along_row * first.pixel_ji_mm[1], along_column * first.pixel_ji_mm[0], step, positions[0]]
    )
    shape = checked_shape(series, (first.shape_ji[1], first.shape_ji[0], int(slices[-1]) + 1), 1)
    return Grid(shape, LPS_TO_RAS @ affine_lps)


def stored_values(path: Path, series: Series) -> np.ndarray:
    """One file's pixels as [frame, row, column], before rescaling."""
    try:
        dataset = read_dataset(path, pixels=True)
        is_jpeg = dataset.file_meta.TransferSyntaxUID in _JPEG_BY_ITK
        pixels = _decoded_by_itk(path, dataset) if is_jpeg else dataset.pixel_array
        shape = (int(dataset.get("NumberOfFrames") or 1), *series.frames[0].shape_ji)
        return np.asarray(pixels.reshape(shape), pixels.dtype.newbyteorder("="))
    except MemoryError:
        raise
    except Exception:  # The decoders fail in many ways, and their messages can hold the path.
        raise InputError(f"{DAMAGED}, or compressed in a way that is not supported", about=series) from None


def _without_copies(series: Series) -> Sequence[Frame]:
    """A slice that was sent twice has the same place and pixels, whatever its other tags and its encoding."""
    stored = lru_cache(maxsize=2)(lambda path: stored_values(path, series))

    def values(frame: Frame) -> np.ndarray:
        return stored(frame.path)[frame.index] * frame.slope + frame.intercept

    kept: list[Frame] = []
    for frame in by_height(series.frames)[0]:
        if not kept or math.dist(frame.position_lps_mm, kept[-1].position_lps_mm) >= SAME_PLACE_MM:
            kept.append(frame)
        elif not np.array_equal(values(frame), values(kept[-1])):
            return series.frames  # It will be refused, so the rest need not be read.
    return kept


def _decoded_by_itk(path: Path, dataset: Any) -> np.ndarray:
    """pydicom has no decoder for lossless JPEG. ITK's inversion and its one rescaling are undone."""
    import SimpleITK as sitk

    header = read_header(path)
    if not header or "PixelData" not in dataset or "MONOCHROME" not in dataset.PhotometricInterpretation:
        raise ValueError("ITK would crash on it")
    with quiet_itk():
        values = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
    first = header.frames[0]
    if (first.slope, first.intercept) != (1, 0):
        values = np.rint((values - first.intercept) / first.slope).astype(np.int32)
    if first.is_inverted:
        return (-1 if dataset.PixelRepresentation else 2**dataset.BitsStored - 1) - values.astype(np.int32)
    return values


def _normal(frame: Frame) -> np.ndarray:
    normal = np.cross(frame.directions_lps[:3], frame.directions_lps[3:])
    return normal / (np.linalg.norm(normal) or 1)
