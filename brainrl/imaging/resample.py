"""Moving a volume from one grid to another."""

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import Grid, Volume, as_slices, mask_bounds, translation

# A target this many times coarser than its source is averaged, and not just sampled.
_ALIASING_RATIO = 1.5
# Far below any real distance, it makes a point midway between two voxels always take the same one.
_TIE = 1e-6


def resample(volume: Volume, grid: Grid, *, nearest: bool = False) -> Volume:
    """`volume` on `grid`, zero outside itself. Use `nearest` for labels; it keeps the data type."""
    order = "F" if volume.array.flags.f_contiguous else "C"
    result = np.zeros(grid.shape, volume.array.dtype if nearest else np.float32, order)  # type: ignore[call-overload]
    covered = grid.overlap(volume.grid, -1e-3)
    if (covered[1] > covered[0]).all():
        result[as_slices(covered)] = _sample(volume, grid.crop(covered), nearest)
    return Volume(result, grid.affine, grid.forms)


def cropped(volume: Volume, bounds: np.ndarray) -> Volume:
    """A view of the voxels within `bounds`."""
    return Volume(volume.array[as_slices(bounds)], volume.affine @ translation(bounds[0]))


def trimmed(volume: Volume, margin: int = 0) -> Volume:
    """Without the zeros beyond `margin` voxels around its content, which makes resampling it cheaper."""
    if not volume.array.any():
        return cropped(volume, np.array([[0, 0, 0], [1, 1, 1]]))
    bounds = mask_bounds(volume.array) + np.array([[-margin], [margin]])
    return cropped(volume, bounds.clip(0, volume.array.shape))


def values_at(volume: Volume, points_ras_mm: np.ndarray, *, nearest: bool = False) -> np.ndarray:
    """The values at (n, 3) points, zero beyond the outer voxels' centers."""
    points_ijk = volume.grid.to_ijk(points_ras_mm).T
    return ndimage.map_coordinates(volume.array, points_ijk, np.float32, order=0 if nearest else 1)


def block_means(volume: Volume, side_mm: float) -> Volume:
    """Whole blocks of voxels averaged into voxels of about `side_mm`. Beyond the image counts as zero."""
    array, sides = volume.array, np.maximum(np.floor(side_mm / volume.grid.spacing_mm + 0.499), 1).astype(int)
    for axis in np.argsort(np.abs(array.strides))[::-1]:  # The fastest axis last, when least is left.
        layers = np.moveaxis(array, axis, 0)
        sums = layers[:: sides[axis]].astype(np.float32)
        for start in range(1, sides[axis]):
            part = layers[start :: sides[axis]]
            sums[: len(part)] += part
        array = np.moveaxis(sums, 0, axis)
    affine = volume.affine @ translation((sides - 1) / 2) @ np.diag([*sides, 1])
    return Volume(array / np.float32(sides.prod()), affine)


def _sample(volume: Volume, grid: Grid, nearest: bool) -> np.ndarray:
    ratios = np.linalg.norm((np.linalg.inv(volume.affine) @ grid.affine)[:3, :3], axis=1)
    needed = volume.grid.overlap(grid, 2 * ratios + 1)
    if (needed[1] <= needed[0]).any():
        return np.zeros(grid.shape, volume.array.dtype)
    volume = cropped(volume, needed)
    to_source = (np.linalg.inv(volume.affine) @ grid.affine)[:3]
    source_axes = np.abs(to_source[:, :3]).argmax(axis=0)
    ordered = to_source[source_axes]
    steps = np.diag(ordered)
    drift_mm = np.abs(ordered[:, :3] - np.diag(steps)) @ grid.shape * volume.grid.spacing_mm[source_axes]
    if len(set(source_axes)) == 3 and drift_mm.max() < 0.01:
        return _axis_by_axis(volume.array.transpose(source_axes), ordered[:, 3], steps, grid.shape, nearest)
    inside = _inside(to_source, grid.shape, volume.array.shape)
    if not nearest:
        volume = coarsened(volume, grid.spacing_mm.min())
        to_source = (np.linalg.inv(volume.affine) @ grid.affine)[:3]
    array = volume.array if nearest else volume.array.astype(np.float32, copy=False)
    # Repeating the border makes each outer voxel reach to its own edge, as it does on screen.
    values = ndimage.affine_transform(
        array, to_source[:, :3], to_source[:, 3], grid.shape, order=0 if nearest else 1, mode="nearest"
    )
    values[~inside] = 0
    return values


def coarsened(volume: Volume, spacing_mm: float) -> Volume:
    """Over the same region, with voxels of about `spacing_mm` along the axes that are much finer."""
    ratios = spacing_mm / volume.grid.spacing_mm
    if (ratios <= _ALIASING_RATIO).all():
        return volume
    shape = np.maximum(volume.array.shape // np.where(ratios > _ALIASING_RATIO, ratios, 1), 1).astype(int)
    steps = volume.array.shape / shape
    array = _axis_by_axis(volume.array, (steps - 1) / 2, steps, tuple(shape), nearest=False)
    return Volume(array, volume.affine @ translation((steps - 1) / 2) @ np.diag([*steps, 1]))


def _inside(to_source: np.ndarray, shape: tuple[int, ...], source_shape: tuple[int, ...]) -> np.ndarray:
    """Which voxels lie within the source. Each row of the last axis enters it once and leaves it once."""
    starts = np.moveaxis(np.indices(shape[:2]), 0, -1) @ to_source[:, :2].T + to_source[:, 3] + 0.5
    slopes = np.where(np.abs(to_source[:, 2]) < 1e-12, 1e-12, to_source[:, 2])
    crossings = np.stack([-starts, source_shape - starts]) / slopes
    first, last = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    along = np.arange(shape[2])
    return (along >= first[..., None]) & (along < last[..., None])


def _axis_by_axis(
    array: np.ndarray, starts: np.ndarray, steps: np.ndarray, shape: tuple[int, ...], nearest: bool
) -> np.ndarray:
    """For grids with parallel axes, and many times faster than interpolating in three dimensions at once."""
    by_stride = np.argsort(np.abs(array.strides))[::-1]
    array = array.transpose(by_stride)
    # Shrink first and grow last; and take the fastest axis, which is the dearest, while the array is small.
    grows = [shape[axis] > length for axis, length in zip(by_stride, array.shape, strict=True)]
    for place in sorted(range(3), key=lambda place: (grows[place], -place if grows[place] else place)):
        axis = by_stride[place]
        array = _along(
            array, place, starts[axis] + steps[axis] * np.arange(shape[axis]), steps[axis], nearest
        )
    return array.transpose(np.argsort(by_stride))


def _along(array: np.ndarray, axis: int, positions: np.ndarray, step: float, nearest: bool) -> np.ndarray:
    length, before = array.shape[axis], (slice(None),) * axis
    closest = np.floor(positions + 0.5 + _TIE * np.sign(step)).astype(int)
    outside = (closest < 0) | (closest >= length)
    is_exact = abs(abs(step) - 1) < 0.01 and np.abs(positions - closest).max() < 0.01
    if is_exact and not outside.any():
        return array[(*before, slice(closest[0], None, round(step)))][(*before, slice(len(positions)))]
    if nearest or is_exact:
        result = array.take(closest, axis, mode="clip")
    else:
        # Linear interpolation of the means over all that a coarse voxel covers.
        half = (abs(step) + 1) / 2 if abs(step) > _ALIASING_RATIO else 1
        offsets = np.arange(-np.ceil(half), np.ceil(half) + 1)
        taps = (np.floor(positions) + offsets[1:, None]).astype(int)
        weights = np.interp(taps - positions, offsets, (half - np.abs(offsets)).clip(0, 1))
        weights = (weights / weights.sum(axis=0)).astype(np.float32).reshape(*taps.shape, *[1] * (2 - axis))
        array = np.ascontiguousarray(array)
        result = np.multiply(array.take(taps[0], axis, mode="clip"), weights[0], dtype=np.float32)
        for tap, weight in zip(taps[1:], weights[1:], strict=True):
            result += array.take(tap, axis, mode="clip") * weight
    result[(*before, outside)] = 0
    return result
