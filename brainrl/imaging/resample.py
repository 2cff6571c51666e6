"""Moving a volume from one grid to another."""

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import Grid, Volume, as_slices, translation


def resample(volume: Volume, grid: Grid, *, nearest: bool = False) -> Volume:
    """`volume` on `grid`, zero outside itself. Use `nearest` for labels; it keeps the data type."""
    array = volume.array if nearest else volume.array.astype(np.float32, copy=False)
    result = np.zeros(grid.shape, array.dtype, order="F" if array.flags.f_contiguous else "C")
    covered = grid.bounds_of(volume.grid.box(volume.grid.bounds))
    covered = np.clip([np.floor(covered[0] + 1e-3), np.ceil(covered[1] - 1e-3)], 0, grid.shape).astype(int)
    if (covered[1] > covered[0]).all():
        part = grid.crop(covered)
        result[as_slices(covered)] = _sample(array, np.linalg.inv(volume.affine) @ part.affine, part, nearest)
    return Volume(result, grid.affine)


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


def _sample(array: np.ndarray, to_source: np.ndarray, grid: Grid, nearest: bool) -> np.ndarray:
    whole = np.rint(to_source[:3]).astype(int)
    is_reordering = (np.abs(whole[:, :3]).sum(axis=0) == 1).all() and np.abs(whole[:, :3]).sum(axis=1).all()
    if is_reordering and (np.abs(to_source[:3] - whole) @ (*grid.shape, 1) < 0.01).all():
        return _reordered(array, whole, grid.shape)
    if not nearest:
        array = _without_aliasing(array, np.linalg.norm(to_source[:3, :3], axis=1))
    # Repeating the border once makes each outer voxel reach to its own edge, as it does on screen.
    padded = np.pad(array, 1, mode="edge")
    values = ndimage.affine_transform(
        padded, to_source[:3, :3], to_source[:3, 3] + 1, grid.shape, order=0 if nearest else 1, mode="nearest"
    )
    inside = ndimage.affine_transform(
        np.ones(array.shape, bool), to_source, output_shape=grid.shape, order=0, mode="grid-constant"
    )
    return values * inside


def _reordered(array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The exact answer when the grids differ only by axis order, flips and whole voxels."""
    source_axes = np.abs(to_source[:, :3]).argmax(axis=0)
    view = array.transpose(source_axes)
    for axis, source_axis in enumerate(source_axes):
        run = slice(to_source[source_axis, 3], None, to_source[source_axis, axis])
        view = view[(slice(None),) * axis + (run,)]
    return view[: shape[0], : shape[1], : shape[2]]


def _without_aliasing(array: np.ndarray, voxels_per_sample: np.ndarray) -> np.ndarray:
    sigmas = np.where(voxels_per_sample > 1.5, (voxels_per_sample - 1) / 2, 0)
    return ndimage.gaussian_filter(array, sigmas) if sigmas.any() else array
