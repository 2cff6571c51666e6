"""Affine alignment of a brain to the ICBM152 template, by Gauss-Newton steps on blurred copies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import (
    Volume,
    as_slices,
    degrees_of,
    mask_bounds,
    nearest_rotation,
    rotation,
    transform_points,
    translation,
)
from brainrl.imaging.resample import block_means, resample, values_at
from brainrl.imaging.template import template

_VOXEL_MM = 3
# The blur and the distance between samples of each level, in voxels of that size.
_LEVELS = ((2.5, 4), (1.3, 3), (0.5, 2))
_BORDER_VOXELS = 5
_NEAR_DEGREES = 35
_NEAR_TURNS = [np.eye(4), *(rotation(sign * _NEAR_DEGREES * axis) for sign in (1, -1) for axis in np.eye(3))]
_FAR_TURNS = [rotation(degrees * axis) for degrees in (90, -90, 180) for axis in np.eye(3)]
# Dice with the template. Brains reach the first; fitted back to front, they fall short by over the second.
_GOOD_OUTLINE, _CLEAR_GAIN = 0.93, 0.02
_MAX_STEPS, _CONVERGED_MM, _RADIUS_MM = 30, 0.05, 70
_MAX_STRETCH = 1.8
# How many standard deviations a T1 image's background lies below its mean.
_BACKGROUND_Z = 3.0
_CUT_FACE_CM2 = 10
# Columns of changes to the 3 x 4 top of an affine: any at all, or three shifts, three turns and one scale.
_AFFINE = np.eye(12)
_SIMILARITY = np.stack(
    [*_AFFINE[[3, 7, 11]], *(_AFFINE[[9, 2, 4]] - _AFFINE[[6, 8, 1]]), _AFFINE[[0, 5, 10]].sum(axis=0)],
    axis=1,
)


@dataclass(frozen=True, eq=False)
class Alignment:
    """`to_template` takes the study's RAS millimeters to the template's, and never mirrors.

    `similarity` is the correlation of the two images inside both brains, once aligned.
    """

    to_template: np.ndarray
    similarity: float


@dataclass(frozen=True, eq=False)
class _Samples:
    """Values of the blurred template, and their derivatives by the twelve parameters."""

    points_ras_mm: np.ndarray
    values: np.ndarray
    derivatives: np.ndarray


def align_to_template(image: Volume, brain: Volume) -> Alignment:
    """Align a T1 image, raw or z-scored, of which only the part inside the mask `brain` is read."""
    inside = resample(brain, image.grid, nearest=True).array.astype(bool, copy=False)
    coarse, share = _coarse(image, inside)
    # A prepared study's axes are those of a head that was turned far.
    along = np.eye(4)
    along[:3, :3] = nearest_rotation(image.affine[:3, :3])
    is_turned = np.linalg.det(along) > 0 and degrees_of(along[:3, :3]) > _NEAR_DEGREES
    turns = [*_NEAR_TURNS, along] if is_turned else _NEAR_TURNS
    to_study = _fit(coarse, share, _field(Volume(inside, image.affine)), turns, outline_only=False)
    fixed, fixed_share = _template()
    core = ndimage.binary_erosion(fixed_share.array > 0.99)
    points_ras_mm = transform_points(to_study, fixed.grid.to_ras_mm(np.argwhere(core)))
    both = values_at(share, points_ras_mm) > 0.99
    pair = np.stack([fixed.array[core], values_at(coarse, points_ras_mm)])[:, both]
    varies = both.sum() > 2 and pair.std(axis=1).min() > 1e-4
    return Alignment(np.linalg.inv(to_study), float(np.corrcoef(pair)[0, 1]) if varies else 0.0)


def align_outline(brain: Volume) -> Alignment:
    """A shift, turn and scale from the shape of a brain mask alone, which serves any sequence.

    Its `similarity` is the Dice overlap with the template's brain, as far as the scan reaches.
    """
    share, field = _padded(block_means(brain, _VOXEL_MM)), _field(brain)
    near = _outline_from(_NEAR_TURNS[:1], share, field)
    if near.similarity >= _GOOD_OUTLINE:
        return near
    far = _outline_from(_FAR_TURNS, share, field)
    return far if far.similarity > max(_GOOD_OUTLINE, near.similarity + _CLEAR_GAIN) else near


def _outline_from(turns: list[np.ndarray], share: Volume, field: np.ndarray) -> Alignment:
    to_study, fixed = _fit(share, share, field, turns, outline_only=True), _template()[1]
    sparse = Volume(share.array[::2, ::2, ::2], share.affine @ np.diag([2, 2, 2, 1]))
    points_ras_mm = sparse.grid.to_ras_mm(np.indices(sparse.array.shape).reshape(3, -1).T)
    expected = values_at(Volume(fixed.array, to_study @ fixed.affine), points_ras_mm)
    pair = np.stack([sparse.array.ravel(), expected])[:, _within(field, points_ras_mm)]
    return Alignment(np.linalg.inv(to_study), float(2 * pair.min(axis=0).sum() / max(pair.sum(), 1)))


def _coarse(image: Volume, inside: np.ndarray) -> tuple[Volume, Volume]:
    """The brain in large voxels on a standard scale, and the share of each voxel that is brain."""
    bounds = mask_bounds(inside)
    affine, inside = image.grid.crop(bounds).affine, inside[as_slices(bounds)]
    values = np.nan_to_num(np.where(inside, image.array[as_slices(bounds)], 0), posinf=0, neginf=0)
    sums, share = (block_means(Volume(array, affine), _VOXEL_MM) for array in (values, inside))
    sample = sums.array[share.array >= share.array.max()]
    scored = (sums.array - sample.mean() * share.array) / (sample.std() or 1)
    scored = (scored.clip(max=3) + _BACKGROUND_Z * share.array).clip(0)
    return _padded(Volume(scored, share.affine)), _padded(share)


def _padded(volume: Volume) -> Volume:
    return Volume(np.pad(volume.array, _BORDER_VOXELS), volume.affine @ translation([-_BORDER_VOXELS] * 3))


def _field(brain: Volume) -> np.ndarray:
    """Planes, as rows (normal, offset), beyond which a scan that cuts the brain shows nothing."""
    to_ijk, grid, planes = np.linalg.inv(brain.affine), brain.grid, []
    bounds = mask_bounds(brain.array)
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        for index, inward in ((bounds[0, axis], 1), (bounds[1, axis] - 1, -1)):
            face = np.count_nonzero(brain.array[(slice(None),) * axis + (index,)])
            if face * grid.voxel_mm3 / spacing_mm > _CUT_FACE_CM2 * 100 * max(1, spacing_mm / 2):
                planes.append(inward * spacing_mm * (to_ijk[axis] - (0, 0, 0, index)))
    return np.reshape(planes, (-1, 4))


def _within(field: np.ndarray, points_ras_mm: np.ndarray) -> np.ndarray:
    return (points_ras_mm @ field[:, :3].T + field[:, 3] > 0).all(axis=1)


@cache
def _template() -> tuple[Volume, Volume]:
    t1 = template("t1")
    return _coarse(t1, t1.array > 0)


@cache
def _samples(blur: float, stride: int, outline_only: bool) -> _Samples:
    fixed, share = _template()
    blurred = ndimage.gaussian_filter((share if outline_only else fixed).array, blur)
    every = (slice(None, None, stride),) * 3
    near = blurred[every] > 0.02 * blurred.max()
    points_ras_mm = fixed.grid.to_ras_mm(np.argwhere(near) * stride)
    slopes = np.stack([slope[every][near] for slope in np.gradient(blurred)], axis=1)
    slopes = slopes @ np.linalg.inv(fixed.affine[:3, :3])
    derivatives = slopes[:, :, None] * np.c_[points_ras_mm, np.ones(len(slopes))][:, None]
    return _Samples(points_ras_mm, blurred[every][near], derivatives.reshape(-1, 12))


def _fit(
    image: Volume, share: Volume, field: np.ndarray, turns: list[np.ndarray], outline_only: bool
) -> np.ndarray:
    """The affine from the template to the study, from the best of the first `turns`."""
    here, there = (one.grid.to_ras_mm(ndimage.center_of_mass(one.array)) for one in (share, _template()[1]))
    levels = _LEVELS[:2] if outline_only else _LEVELS  # An outline has no detail for the finest.
    guesses = [translation(here) @ turn @ translation(-there) for turn in turns]
    for level, (blur, stride) in enumerate(levels):
        sigmas = blur * _VOXEL_MM / image.grid.spacing_mm
        blurred = Volume(ndimage.gaussian_filter(image.array, sigmas), image.affine)
        changes = _SIMILARITY if outline_only or level == 0 else _AFFINE
        seen = field - (0, 0, 0, blur * _VOXEL_MM)
        samples = _samples(blur, stride, outline_only)
        fits = [_descend(guess, blurred, seen, samples, changes) for guess in guesses]
        guesses = [max(fits, key=lambda fit: fit[0])[1]]
    return guesses[0]


def _descend(
    to_study: np.ndarray, image: Volume, field: np.ndarray, samples: _Samples, changes: np.ndarray
) -> tuple[float, np.ndarray]:
    """The correlation and the affine at the nearest optimum. The image's gain is fitted along with it."""
    design = np.c_[samples.derivatives @ changes, samples.values]
    correlation = -1.0
    for _ in range(_MAX_STEPS):
        points_ras_mm = transform_points(to_study, samples.points_ras_mm)
        seen = _within(field, points_ras_mm)
        rows, values = design[seen], values_at(image, points_ras_mm)[seen]
        solution = np.linalg.lstsq(rows.T @ rows, rows.T @ values, rcond=None)[0]
        if solution[-1] <= 0 or values.std() == 0:
            break
        correlation = np.corrcoef(rows[:, -1], values)[0, 1]
        step = np.vstack([(changes @ solution[:-1] / solution[-1]).reshape(3, 4), np.zeros(4)])
        moved = to_study @ (np.eye(4) - step)
        stretches = np.linalg.svd(moved[:3, :3], compute_uv=False)
        if np.linalg.det(moved) <= 0 or max(stretches[0], 1 / stretches[-1]) > _MAX_STRETCH:
            break
        to_study = moved
        if np.abs(step * (_RADIUS_MM, _RADIUS_MM, _RADIUS_MM, 1)).max() < _CONVERGED_MM:
            break
    return correlation, to_study
