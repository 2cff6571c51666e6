"""The T1 volume or single coronal slice that the hippocampus jobs read, and its reference."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from brainrl.errors import InputError
from brainrl.imaging.brain import foreground
from brainrl.imaging.geometry import Grid, Volume, as_slices, mask_bounds, translation
from brainrl.imaging.prepare import MARGIN_MM, Z_LIMIT, PreparedStudy, prepare
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study, StudySource, load_study

SEQUENCE = "t1"
CHANNEL = SEQUENCES.index(SEQUENCE)
_PLANES = ("sagittal", "coronal", "axial")
# The hippocampus lies this far below the brain's center.
_FIELD_DROP_MM = 14
_MIN_SLICE_MM2, _MIN_SLICE_WIDTH_MM = 500, 70
# A coronal section of a brain, even scaled to a template, stays below these. One of a head does not.
_MAX_SLICE_CM2, _MAX_SLICE_FILL = 190, 0.9
_FEWEST_VALUES, _MIN_NEIGHBOR_CORRELATION = 13, 0.25


def read_t1(source: StudySource) -> tuple[Study, PreparedStudy]:
    study = load_study(source)
    if SEQUENCE not in study.volumes:
        raise InputError(
            f"the hippocampus needs a T1 without contrast, and this study has only "
            f"{', '.join(study.volumes)}; give it with --t1"
        )
    study = replace(study, volumes={SEQUENCE: study.volumes[SEQUENCE]}, unused=())
    return study, prepare_t1(study)


def prepare_t1(study: Study) -> PreparedStudy:
    if not is_flat(study.reference.grid):
        return prepare(study)
    prepared = prepare_slice(study.reference, study.describe(SEQUENCE), study.brain_mask)
    return replace(prepared, warnings=list(study.warnings))


def is_flat(grid: Grid) -> bool:
    return min(grid.shape) == 1


def prepare_slice(volume: Volume, name: str, brain_mask: Volume | None = None) -> PreparedStudy:
    """One stripped coronal slice at 1 mm, indexed [x, 0, z], and z-scored inside the brain."""
    grid = _slice_grid(volume.grid, name)
    inside = foreground(volume) if brain_mask is None else Volume(brain_mask.array > 0, brain_mask.affine)
    brain = ndimage.binary_fill_holes(resample(inside, grid, nearest=True).array[:, 0])[:, None]
    values = resample(Volume(np.nan_to_num(volume.array, posinf=0, neginf=0), volume.affine), grid).array
    _check_is_brain_slice(values[:, 0], brain[:, 0], volume, name)
    bounds = (mask_bounds(brain) + np.array([[-MARGIN_MM], [MARGIN_MM]])).clip(0, grid.shape)
    return z_scored(values[as_slices(bounds)], brain[as_slices(bounds)], grid.crop(bounds))


def z_scored(values: np.ndarray, brain: np.ndarray, grid: Grid) -> PreparedStudy:
    """T1 values on a 1 mm grid as a prepared study."""
    image = np.zeros((*brain.shape, len(SEQUENCES)), np.float32)
    sample = values[brain]
    image[brain, CHANNEL] = ((sample - sample.mean()) / sample.std()).clip(-Z_LIMIT, Z_LIMIT)
    sections = np.count_nonzero(brain, axis=(1, 2))
    sections = sections[sections > 0]
    # A brain tapers toward its sides, and one that was cut ends in a face.
    has_both_sides = len(sections) >= _MIN_SLICE_WIDTH_MM and sections[[0, -1]].max() < sections.max() / 2
    center_ras_mm = grid.to_ras_mm(np.argwhere(brain).mean(axis=0)) if has_both_sides else None
    steps = ["1 mm resampling", "z-scoring inside the brain"]
    return PreparedStudy(image, np.ascontiguousarray(brain), grid, (SEQUENCE,), steps, [], center_ras_mm)


def _slice_grid(grid: Grid, name: str) -> Grid:
    """1 mm pixels in the slice's plane, which keeps its thickness."""
    thin = grid.shape.index(1)
    normal, thickness_mm = grid.affine[:3, thin] / grid.spacing_mm[thin], grid.spacing_mm[thin]
    if (plane := _PLANES[np.abs(normal).argmax()]) != "coronal":
        raise InputError(
            f"{name}: one {plane} slice by its header, where a coronal slice or a volume is needed"
        )
    whole = grid.isotropic()
    affine = whole.affine @ translation((0, (whole.shape[1] - 1) / 2, 0)) @ np.diag([1, thickness_mm, 1, 1])
    return Grid((whole.shape[0], 1, whole.shape[2]), affine)


def _check_is_brain_slice(values: np.ndarray, brain: np.ndarray, volume: Volume, name: str) -> None:
    area_mm2 = np.count_nonzero(brain)
    if area_mm2 < _MIN_SLICE_MM2:
        raise InputError(f"{name}: holds under {_MIN_SLICE_MM2} mm2, too little for a slice of a brain")
    if len(np.unique(volume.array)) < _FEWEST_VALUES:
        raise InputError(
            f"{name}: has only a few distinct values, so it is a mask or label map and not an image"
        )
    paired = brain[1:] & brain[:-1]
    if not np.corrcoef(values[1:][paired], values[:-1][paired])[0, 1] > _MIN_NEIGHBOR_CORRELATION:
        raise InputError(f"{name}: shows noise and no anatomy")
    low, high = mask_bounds(brain)
    if area_mm2 > _MAX_SLICE_CM2 * 100 or area_mm2 > _MAX_SLICE_FILL * (high - low).prod():
        raise InputError(
            f"{name}: not a brain on an empty background, and one slice is too little to remove a skull; "
            "give the whole volume, or the brain with --brain-mask"
        )


def field_bounds(
    study: PreparedStudy, field_mm: tuple[int, int, int] | None, margin_mm: int = 0
) -> np.ndarray:
    """The part of a study in which a hippocampus can lie."""
    if field_mm is None or study.center_ras_mm is None:
        return study.grid.bounds
    center = study.grid.to_ijk(study.center_ras_mm) - (0, 0, _FIELD_DROP_MM)
    low = np.rint(center - np.divide(field_mm, 2)).astype(int)
    return np.array([low - margin_mm, low + field_mm + margin_mm]).clip(0, study.grid.shape)


def cropped(study: PreparedStudy, bounds: np.ndarray) -> PreparedStudy:
    where = as_slices(bounds)
    image, brain = np.ascontiguousarray(study.image[where]), np.ascontiguousarray(study.brain[where])
    return replace(study, image=image, brain=brain, grid=study.grid.crop(bounds), margin=None)
