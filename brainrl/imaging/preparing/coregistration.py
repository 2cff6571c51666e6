"""Rigid registration of one sequence to another, by the directions of their edges.

Two sequences agree where their gradients are parallel, whatever their sign and strength (normalized gradient
fields). So neither the contrast, nor a bias field, nor a tumor that only one of them shows can mislead it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import Grid, Volume, rotation, transform_points, translation
from brainrl.imaging.preparing.brain import finite
from brainrl.imaging.resample import resample, values_at

# Turns are counted by how far they move a point at this distance, so all six parameters are in mm.
_RADIUS_MM = 57.3
# The optimizer's first step is the gradient itself, which this brings to about a millimeter.
_GAIN = 100
_MIN_SAMPLES = 200
_CONVINCING = 0.35


@dataclass(frozen=True)
class _Level:
    """Samples lie up to `reach_mm` beyond the brain's surface. No parameter changes by over `range_mm`."""

    voxel_mm: float
    blur_mm: float
    reach_mm: float
    samples: int
    range_mm: float


# The first sees silhouettes only: from afar, one layer of the skull and scalp is easily taken for another.
_SILHOUETTE, _COARSE, _FINE = (
    _Level(6, 8, 30, 3000, 40),
    _Level(4, 4, 8, 3000, 14),
    _Level(2, 1.5, -4, 15000, 10),
)


@dataclass(frozen=True, eq=False)
class Registration:
    """`to_fixed` takes the moving image's RAS millimeters to the fixed image's.

    `largest_move_mm` is the most that it moves a point of the brain. `agreement` says how parallel the edges
    inside the brain then are: 0 by chance, and 1 at most.
    """

    to_fixed: np.ndarray
    largest_move_mm: float
    agreement: float


def quick_agreement(
    fixed: Volume, moving: Volume, points_ras_mm: np.ndarray, shifts_mm: np.ndarray
) -> list[float]:
    """A rough `Registration.agreement` after each shift, from a few voxels around each point."""

    def normals(image: Volume, shift_mm: np.ndarray) -> np.ndarray:
        around = points_ras_mm + shift_mm + _FINE.voxel_mm * np.stack([np.eye(3), -np.eye(3)])[:, :, None]
        values = values_at(image, around.reshape(-1, 3), nearest=True)
        ahead, behind = np.nan_to_num(values, posinf=0, neginf=0).astype(float).reshape(2, 3, -1)
        squares = np.square(ahead - behind).sum(axis=0)
        return ((ahead - behind) / np.sqrt(squares + np.median(squares) + 1e-30)).T

    still = normals(fixed, np.zeros(3))
    return [_agreement(still, normals(moving, shift_mm)) for shift_mm in shifts_mm]


class FixedImage:
    """Sampled once for all the sequences that are registered to it."""

    def __init__(self, image: Volume, brain: Volume) -> None:
        image, rng, self._samples = finite(image), np.random.default_rng(0), {}
        for level in (_SILHOUETTE, _COARSE, _FINE):
            grid = _around(brain.grid, level)
            inside = resample(brain, grid, nearest=True).array
            grow = ndimage.binary_dilation if level.reach_mm > 0 else ndimage.binary_erosion
            seen = _seen(image.grid, grid)
            voxels = np.argwhere(grow(inside, iterations=round(abs(level.reach_mm) / level.voxel_mm)) & seen)
            voxels = voxels[np.sort(rng.permutation(len(voxels))[: level.samples])]
            # Off the lattice: on it, interpolation would favor or shun whole-voxel shifts.
            points = grid.to_ras_mm(voxels + rng.uniform(-0.5, 0.5, voxels.shape))
            self._samples[level] = points, _Edges(image, grid, seen, level, points).at(points)[0]
        self._image, self._brain = image, brain.grid

    def register(self, image: Volume, inside: Volume) -> Registration:
        """Starts where the headers place the two images. `inside` is the moving image's foreground."""
        image, best = finite(image), Registration(np.eye(4), 0.0, 0.0)
        for guess, levels in self._starts(image):
            best = max(best, self._from(guess, levels, image, inside), key=lambda one: one.agreement)
            if best.agreement > _CONVINCING:
                break
        return best

    def _starts(self, image: Volume) -> Iterator[tuple[np.ndarray, tuple[_Level, ...]]]:
        yield np.eye(4), (_SILHOUETTE, _COARSE, _FINE)
        # Silhouettes mislead where one image is stripped or a slab.
        yield np.eye(4), (_COARSE, _FINE)
        yield np.eye(4), (_FINE,)
        # Another session has another origin.
        yield translation(_head_center(image) - _head_center(self._image)), (_SILHOUETTE, _COARSE, _FINE)

    def _from(
        self, to_moving: np.ndarray, levels: tuple[_Level, ...], image: Volume, inside: Volume
    ) -> Registration:
        for level in levels:
            points, normals = self._samples[level]
            grid = _around(Grid(self._brain.shape, to_moving @ self._brain.affine), level, image.grid)
            usable = seen = _seen(image.grid, grid)
            if level.reach_mm < 0:  # The inside of both brains alone, so that no mask's edge counts.
                usable = ndimage.binary_erosion(resample(inside, grid, nearest=True).array)
            moved = transform_points(to_moving, points)
            kept = values_at(Volume(usable, grid.affine), moved, nearest=True) > 0
            if np.count_nonzero(kept) < _MIN_SAMPLES:
                return Registration(np.eye(4), 0.0, 0.0)
            edges = _Edges(image, grid, seen, level, moved[kept])
            to_moving = (
                _optimize(edges, moved[kept], normals[kept] @ to_moving[:3, :3].T, level.range_mm) @ to_moving
            )
        moved = transform_points(to_moving, points)
        agreement = _agreement(normals[kept] @ to_moving[:3, :3].T, edges.at(moved[kept])[0])
        largest_move_mm = float(np.linalg.norm(moved - points, axis=1).max())
        return Registration(np.linalg.inv(to_moving), largest_move_mm, agreement)


class _Edges:
    """An image's gradients in RAS, of unit length where they are stronger than is usual in the brain."""

    def __init__(
        self, image: Volume, grid: Grid, seen: np.ndarray, level: _Level, brain_ras_mm: np.ndarray
    ) -> None:
        values = resample(image, grid).array
        values = _silhouette(values, seen) if level is _SILHOUETTE else values
        # Blurred with nothing from beyond the field of view, whose edge would otherwise pass for anatomy.
        sums, weights = (
            ndimage.gaussian_filter(array, level.blur_mm / level.voxel_mm, output=np.float32, truncate=3)
            for array in (values, seen)
        )
        axes = (grid.affine[:3, :3] / level.voxel_mm).astype(np.float32)
        slopes = np.tensordot(axes, np.gradient(sums / weights.clip(1e-3)), 1)
        squares = np.square(slopes).sum(axis=0)
        sample = values_at(Volume(squares, grid.affine), brain_ras_mm, nearest=True)
        usual = sample.max(initial=0) if level is _SILHOUETTE else np.median(sample)
        self._normals = (slopes / np.sqrt(squares + usual + np.float32(1e-30))).reshape(3, -1)
        self._grid = grid

    def at(self, points_ras_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trilinear normals [point, component], and their slopes [point, component, RAS axis]."""
        shape, points_ijk = self._grid.shape, self._grid.to_ijk(points_ras_mm)
        low = points_ijk.astype(int).clip(0, np.subtract(shape, 2))
        x, y, z = (points_ijk - low).clip(0, 1).T.astype(np.float32)
        offsets = np.ravel_multi_index(tuple(np.indices((2, 2, 2))), shape)
        corners = self._normals.take(offsets[..., None] + np.ravel_multi_index(tuple(low.T), shape), axis=1)
        corners = np.moveaxis(corners, 0, -2)
        face = _blend(corners, x)
        edge = _blend(face, y)
        slopes = (
            _blend(_blend(corners[1] - corners[0], y), z),
            _blend(face[1] - face[0], z),
            edge[1] - edge[0],
        )
        return _blend(edge, z).T, np.tensordot(np.linalg.inv(self._grid.affine[:3, :3]).T, slopes, 1).T


def _silhouette(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """From 0 in the air to 1 in any tissue, however bright."""
    distance = np.abs(values - np.median(values[np.ix_(*([0, -1],) * 3)])) * seen
    tissue = np.median(distance[distance >= distance.mean()])
    return (distance / (0.3 * tissue + np.float32(1e-30))).clip(0.3, 1) * seen


def _head_center(image: Volume) -> np.ndarray:
    coarse = resample(image, image.grid.isotropic(_SILHOUETTE.voxel_mm))
    head = _silhouette(coarse.array, np.ones(coarse.array.shape, bool)) == 1
    return coarse.grid.to_ras_mm(np.argwhere(head).mean(axis=0))


def _blend(pair: np.ndarray, share: np.ndarray) -> np.ndarray:
    return pair[0] + (pair[1] - pair[0]) * share


def _around(brain: Grid, level: _Level, along: Grid | None = None) -> Grid:
    """A coarse grid over the brain and its surroundings, on the axes of `along`."""
    grid = (along or brain).isotropic(level.voxel_mm)
    border = np.array([[-1], [1]]) * (level.reach_mm + 2 * level.blur_mm + 4) / level.voxel_mm
    return grid.crop((grid.bounds_of_grid(brain) + border + 1e-3).round().astype(int))


def _seen(image: Grid, grid: Grid) -> np.ndarray:
    return resample(Volume(np.broadcast_to(True, image.shape), image.affine), grid, nearest=True).array


def _optimize(edges: _Edges, points_ras_mm: np.ndarray, normals: np.ndarray, range_mm: float) -> np.ndarray:
    """The nearby rigid move of the points after which their normals are most parallel to `edges`."""
    from scipy.optimize import minimize  # Slow to import, and aligned studies do not need it.

    center = points_ras_mm.mean(axis=0)

    def move(parameters: np.ndarray) -> np.ndarray:
        turn = rotation(np.degrees(parameters[3:] / _RADIUS_MM))
        return translation(center + parameters[:3]) @ turn @ translation(-center)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        affine = move(parameters)
        moved, turned = transform_points(affine, points_ras_mm), normals @ affine[:3, :3].T
        found, slopes = edges.at(moved)
        cosines = np.einsum("pc,pc->p", turned, found)
        pulls = turned * (2 * cosines / len(cosines))[:, None]
        forces = np.einsum("pc,pca->pa", pulls, slopes)
        moments = (moved - center - parameters[:3]).T @ forces + pulls.T @ found
        torque = (moments - moments.T)[(1, 2, 0), (2, 0, 1)]
        gradient = np.r_[forces.sum(axis=0), torque / _RADIUS_MM]
        return -_GAIN * float(np.square(cosines).mean()), -_GAIN * gradient

    limits, options = [(-range_mm, range_mm)] * 6, {"maxfun": 40, "ftol": 2e-5}
    return move(minimize(loss, np.zeros(6), jac=True, method="L-BFGS-B", bounds=limits, options=options).x)


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The mean squared cosine beyond that of unrelated pairs, which thick slices alone would raise."""
    paired = np.square((first * second).sum(axis=1)).mean()
    by_chance = ((first.T @ first) * (second.T @ second)).sum() / len(first) ** 2
    at_best = (np.square(first).sum(axis=1) * np.square(second).sum(axis=1)).mean()
    return float((paired - by_chance) / max(at_best - by_chance, 1e-9))
