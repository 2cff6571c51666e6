"""Tells a brain from its background and a stripped brain from a whole head."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, mask_bounds

MIN_BRAIN_ML = 50
MIN_THICKNESS_MM = 15
# Brains, even scaled to a template, stay below these. A head with its scalp passes at least one.
MAX_BRAIN_ML = 2300
_MAX_BRAIN_SECTION_CM2 = 230
_MAX_FILL_OF_BOUNDS = 0.85
MIN_NEIGHBOR_CORRELATION = 0.25
_LAYER_MM, _LAYERS = 2, 14
_FAT_BRIGHTNESS, _BONE_BRIGHTNESS = 1.7, 0.7
_CUT_FACE_CM2 = 30
_BESIDE_GAP_CM2 = 10
# Times the 99th percentile. The brightest voxel of 266 real images reached 5.9.
_SPIKE = 10


def foreground(volume: Volume) -> Volume:
    """The voxels that differ from the background: zero, NaN, or the one value that fills the corners."""
    array = volume.array
    corners = array[np.ix_(*([0, -1],) * 3)].ravel()
    values, counts = np.unique(corners, return_counts=True)
    background = values[counts.argmax()] if counts.max() > len(corners) // 2 else 0
    inside = array != background
    if array.dtype.kind == "f":
        inside &= np.isfinite(array)
    return Volume(inside, volume.affine)


def finite(volume: Volume) -> Volume:
    """With zero for NaN and infinity."""
    if volume.array.dtype.kind != "f" or np.isfinite(volume.array).all():
        return volume
    return Volume(np.nan_to_num(volume.array, posinf=0, neginf=0), volume.affine)


def despiked(volume: Volume) -> Volume:
    """Voxels far beyond any tissue's value take their neighbors' median. One would flatten every z-score."""
    array = volume.array
    sparse = Volume(array[::3, ::3, ::3], volume.affine)
    sample = sparse.array[foreground(sparse).array].astype(float)
    limit = _SPIKE * np.percentile(np.abs(sample), 99) if sample.size else np.inf
    if -limit <= np.fmin.reduce(array, axis=None) and np.fmax.reduce(array, axis=None) <= limit:
        return volume
    spikes = np.argwhere(((array > limit) | (array < -limit)) & foreground(volume).array)
    if not len(spikes):
        return volume
    array = array.copy(order="K")
    array[tuple(spikes.T)] = array[tuple(spikes.T)].clip(*np.percentile(sample, (1, 99)))
    around = (spikes[:, None] + np.argwhere(np.ones((3, 3, 3))) - 1).clip(0, np.subtract(array.shape, 1))
    array[tuple(spikes.T)] = np.median(array[tuple(around.T)], axis=0)
    return replace(volume, array=array)


def checked_foreground(volume: Volume, name: str) -> Volume:
    inside = foreground(volume)
    check_is_anatomy(volume, inside, name)
    return inside


def check_is_anatomy(volume: Volume, inside: Volume, name: str) -> None:
    """Refuse what cannot be an MRI of a brain: a sliver, a mask, a stack with gaps, a CT or noise."""
    grid = volume.grid
    if not inside.array.any():
        raise InputError("the image is empty", about=name)
    low, high = mask_bounds(inside.array)
    if min(grid.shape) == 1 or ((high - low) * grid.spacing_mm).min() < MIN_THICKNESS_MM:
        raise InputError(
            f"one slice or under {MIN_THICKNESS_MM} mm thick, where a volume is needed", about=name
        )
    if np.count_nonzero(inside.array) * grid.voxel_mm3 < MIN_BRAIN_ML * 1000:
        raise InputError(f"holds under {MIN_BRAIN_ML} mL, too little for a brain; is it a mask?", about=name)
    if missing := _empty_slices(inside):
        raise InputError(
            f"slices are missing, {missing} within the head are empty; export it again", about=name
        )
    fine = int(grid.spacing_mm.argmin())
    here, beside = (tuple(slice(start * (axis == fine), None, 3) for axis in range(3)) for start in (0, 1))
    first, second = (np.moveaxis(volume.array[part], fine, 0) for part in (here, beside))
    usable = np.moveaxis(inside.array[here], fine, 0)[: len(second)] & np.moveaxis(
        inside.array[beside], fine, 0
    )
    first, second = first[: len(second)][usable].astype(float), second[usable].astype(float)
    check_is_no_label_map(first[:: max(1, len(first) // 5000)], name)
    if np.percentile(volume.array[here], 10) < -900 and np.mean(np.abs(first - 35) < 35) > 0.05:
        raise InputError("its values are Hounsfield units, so it is a CT and not an MRI", about=name)
    if np.corrcoef(first, second)[0, 1] < MIN_NEIGHBOR_CORRELATION:
        raise InputError("shows noise and no anatomy", about=name)


def _empty_slices(inside: Volume) -> int:
    """Those between two full ones, along any axis. Specks around a head leave gaps that mean nothing."""
    grid, count = inside.grid, 0
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        filled = np.flatnonzero(inside.array.any(axis=tuple({0, 1, 2} - {axis})))
        for before in np.flatnonzero(np.diff(filled) > 1):
            pair = filled[before : before + 2]
            voxels = min(np.count_nonzero(np.moveaxis(inside.array, axis, 0)[index]) for index in pair)
            if voxels * grid.voxel_mm3 / spacing_mm > _BESIDE_GAP_CM2 * 100:
                count += pair[1] - pair[0] - 1
    return count


def check_is_no_label_map(values: np.ndarray, name: str) -> None:
    if len(np.unique(values)) <= 12:
        raise InputError(
            "has only a few distinct values, so it is a mask or label map and not an image", about=name
        )


def has_skull(volume: Volume, inside: Volume, sequence: str) -> bool:
    """Whether the foreground is too large, wide or square to be a brain alone, or has a scalp."""
    grid, count = inside.grid, np.count_nonzero(inside.array)
    low, high = mask_bounds(inside.array)
    upward = int(np.abs(grid.affine[2, :3] / grid.spacing_mm).argmax())
    sections = np.count_nonzero(inside.array, axis=tuple({0, 1, 2} - {upward}))
    widest, pixel_mm = (slice(None),) * upward + (sections.argmax(),), np.delete(grid.spacing_mm, upward)
    return bool(
        count * grid.voxel_mm3 > MAX_BRAIN_ML * 1000
        or sections.max() * pixel_mm.prod() > _MAX_BRAIN_SECTION_CM2 * 100
        or count > _MAX_FILL_OF_BOUNDS * (high - low).prod()
        or _has_scalp(volume.array[widest], inside.array[widest], pixel_mm, sequence)
    )


def _has_scalp(section: np.ndarray, inside: np.ndarray, pixel_mm: np.ndarray, sequence: str) -> bool:
    """Whether the outer layers show bright fat, or bone that is darker than both its neighbors."""
    depth_mm = ndimage.distance_transform_edt(np.pad(ndimage.binary_fill_holes(inside), 1), pixel_mm)[
        1:-1, 1:-1
    ]
    layers, values = (depth_mm[inside] / _LAYER_MM).astype(int), section[inside].astype(float)
    values -= min(0, np.percentile(values, 1))
    medians = np.array([np.median(values[layers == layer]) for layer in np.unique(layers)[:_LAYERS]])
    around = np.minimum(np.maximum.accumulate(medians), np.maximum.accumulate(medians[::-1])[::-1])
    # On T2, the fluid around a stripped brain is as bright as fat.
    has_fat = sequence != "t2" and medians[:5].max() > _FAT_BRIGHTNESS * medians[-1]
    return bool(has_fat or (medians < _BONE_BRIGHTNESS * around).any())


def cut_axes(brain: np.ndarray) -> list[int]:
    """The axes along which a 1 mm brain mask ends in a flat face, where a whole brain tapers."""
    areas = [np.count_nonzero(brain, axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    return [axis for axis, area in enumerate(areas) if area[area > 0][[0, -1]].max() > _CUT_FACE_CM2 * 100]
