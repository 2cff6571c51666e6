"""One stripped coronal slice as a prepared study."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, as_slices, mask_bounds, translation
from brainrl.imaging.preparing.brain import (
    MIN_NEIGHBOR_CORRELATION,
    check_is_no_label_map,
    despiked,
    finite,
    foreground,
    has_skull,
)
from brainrl.imaging.preparing.prepare import MARGIN_MM, Z_LIMIT, PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study
from brainrl.messages import Message

_PLANES = ("sagittal", "coronal", "axial")
_MIN_SLICE_MM2, _MIN_SLICE_WIDTH_MM = 500, 70
# A coronal section of a brain, even scaled to a template, stays below this.
_MAX_SLICE_CM2 = 190


def is_single_slice(grid: Grid) -> bool:
    return min(grid.shape) == 1


def prepared_slice(study: Study) -> PreparedStudy:
    """One stripped coronal slice at 1 mm, indexed [x, 0, z], and z-scored inside the brain."""
    volume, sequence = study.reference, study.reference_name
    name = study.describe(sequence)
    grid, inside = _slice_grid(volume.grid, name), study.brain_mask or foreground(volume)
    brain = ndimage.binary_fill_holes(resample(inside, grid, nearest=True).array[:, 0])[:, None]
    values = resample(finite(despiked(volume)), grid).array
    _check_is_brain_slice(values[:, 0], brain[:, 0], volume, name)
    if not study.brain_mask:
        _check_is_stripped(values[:, 0], brain[:, 0], sequence, name)
    bounds = (mask_bounds(brain) + np.array([[-MARGIN_MM], [MARGIN_MM]])).clip(0, grid.shape)
    prepared = z_scored(values[as_slices(bounds)], brain[as_slices(bounds)], grid.crop(bounds), sequence)
    steps = ["the user's brain mask"] * bool(study.brain_mask) + prepared.steps
    return replace(prepared, steps=steps, warnings=list(study.warnings))


def z_scored(values: np.ndarray, brain: np.ndarray, grid: Grid, sequence: str) -> PreparedStudy:
    """One sequence's values on a 1 mm grid as a prepared study."""
    image = np.zeros((*brain.shape, len(SEQUENCES)), np.float32)
    sample = values[brain]
    image[brain, SEQUENCES.index(sequence)] = ((sample - sample.mean()) / sample.std()).clip(
        -Z_LIMIT, Z_LIMIT
    )
    sections = np.count_nonzero(brain, axis=(1, 2))
    sections = sections[sections > 0]
    # A brain tapers toward its sides, and one that was cut ends in a face.
    has_both_sides = len(sections) >= _MIN_SLICE_WIDTH_MM and sections[[0, -1]].max() < sections.max() / 2
    center_ras_mm = grid.to_ras_mm(np.argwhere(brain).mean(axis=0)) if has_both_sides else None
    steps = ["1 mm resampling", "z-scoring inside the brain"]
    return PreparedStudy(image, np.ascontiguousarray(brain), grid, (sequence,), steps, [], center_ras_mm)


def _slice_grid(grid: Grid, name: str) -> Grid:
    """1 mm pixels in the slice's plane, which keeps its thickness."""
    thin = grid.shape.index(1)
    normal, thickness_mm = grid.affine[:3, thin] / grid.spacing_mm[thin], grid.spacing_mm[thin]
    if (plane := _PLANES[np.abs(normal).argmax()]) != "coronal":
        raise InputError(
            f"one {plane} slice by its header, where a coronal slice or a volume is needed", about=name
        )
    whole = grid.isotropic()
    affine = whole.affine @ translation((0, (whole.shape[1] - 1) / 2, 0)) @ np.diag([1, thickness_mm, 1, 1])
    return Grid((whole.shape[0], 1, whole.shape[2]), affine)


def _check_is_brain_slice(values: np.ndarray, brain: np.ndarray, volume: Volume, name: str) -> None:
    if np.count_nonzero(brain) < _MIN_SLICE_MM2:
        raise InputError(f"holds under {_MIN_SLICE_MM2} mm2, too little for a slice of a brain", about=name)
    check_is_no_label_map(volume.array, name)
    paired = brain[1:] & brain[:-1]
    if not np.corrcoef(values[1:][paired], values[:-1][paired])[0, 1] > MIN_NEIGHBOR_CORRELATION:
        raise InputError("shows noise and no anatomy", about=name)


def _check_is_stripped(values: np.ndarray, brain: np.ndarray, sequence: str, name: str) -> None:
    # `has_skull` looks for a scalp in an axial section, so the slice is handed over as one.
    section, inside = (Volume(one[..., None], np.eye(4)) for one in (values, brain))
    if np.count_nonzero(brain) > _MAX_SLICE_CM2 * 100 or has_skull(section, inside, sequence):
        raise InputError(
            Message.of(
                "not a brain on an empty background, and one slice is too little to remove a skull; "
                "give the whole volume, or the brain with {--brain-mask}"
            ),
            about=name,
        )
