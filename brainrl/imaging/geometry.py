"""Volumes and boxes in RAS millimeters. NumPy only, so that Slicer can import it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
PLANE_AXES = {"axial": (0, 1, 2), "coronal": (0, 2, 1), "sagittal": (1, 2, 0)}
"""Each plane's own two axes, and then its normal."""

Forms = Mapping[str, Any]
"""The header fields that placed an image in its NIfTI file. What is resampled to its grid keeps them."""
SCANNER_FORMS: Forms = {"sform_code": 1, "qform_code": 1}
"""Those of an image from a file of another format."""


def transform_points(affine: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points, float) @ affine[:3, :3].T + affine[:3, 3]


def translation(offset: ArrayLike) -> np.ndarray:
    affine = np.eye(4)
    affine[:3, 3] = offset
    return affine


def rotation(turn_degrees: ArrayLike) -> np.ndarray:
    """The affine that turns about the origin: around the vector `turn_degrees`, by its length."""
    turn = np.radians(turn_degrees)
    cross, half_turns = np.cross(np.eye(3), turn), np.linalg.norm(turn) / np.pi
    affine = np.eye(4)
    affine[:3, :3] += np.sinc(half_turns) * cross + np.sinc(half_turns / 2) ** 2 / 2 * cross @ cross
    return affine


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """A 3 x 3 matrix without its scale and shear. One that mirrors still does."""
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def degrees_of(turn: np.ndarray) -> float:
    """The angle of a 3 x 3 rotation."""
    return float(np.degrees(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1))))


@dataclass(frozen=True, eq=False)
class Box:
    """An oriented box. Row n of `axes_ras` is the unit vector along `size_mm[n]`."""

    center_ras_mm: np.ndarray
    size_mm: np.ndarray
    axes_ras: np.ndarray

    @classmethod
    def aligned(cls, center_ras_mm: ArrayLike, size_mm: ArrayLike) -> "Box":
        """A box along the right, anterior and superior axes."""
        return cls(np.asarray(center_ras_mm, float), np.asarray(size_mm, float), np.eye(3))

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(values, float).tolist() for name, values in vars(self).items()}

    @property
    def corners_ras_mm(self) -> np.ndarray:
        signs = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
        return self.center_ras_mm + (signs * self.size_mm) @ self.axes_ras


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie. `affine` takes a voxel's index (i, j, k) to its center in RAS millimeters.

    Bounds on a grid are a (2, 3) array of low and high voxel edges, as in a slice: voxel n spans n to n + 1.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    forms: Forms | None = field(default=None, repr=False)

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @property
    def bounds(self) -> np.ndarray:
        return np.array([(0, 0, 0), self.shape])

    def matches(self, other: "Grid") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-4)

    def to_ras_mm(self, points_ijk: ArrayLike) -> np.ndarray:
        return transform_points(self.affine, points_ijk)

    def to_ijk(self, points_ras_mm: ArrayLike) -> np.ndarray:
        return transform_points(np.linalg.inv(self.affine), points_ras_mm)

    def box(self, bounds: np.ndarray) -> Box:
        center_ras_mm = self.to_ras_mm(bounds.mean(axis=0) - 0.5)
        axes_ras = (self.affine[:3, :3] / self.spacing_mm).T
        return Box(center_ras_mm, (bounds[1] - bounds[0]) * self.spacing_mm, axes_ras + 0.0)

    def bounds_of(self, box: Box) -> np.ndarray:
        """The fractional bounds that enclose `box`. They may reach outside the grid."""
        corners = self.to_ijk(box.corners_ras_mm) + 0.5
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def bounds_of_grid(self, other: "Grid") -> np.ndarray:
        return self.bounds_of(other.box(other.bounds))

    def overlap(self, other: "Grid", margin: float | np.ndarray = 0) -> np.ndarray:
        """The bounds of this grid's voxels that lie within `margin` voxels of `other`."""
        low, high = self.bounds_of_grid(other)
        return np.clip([np.floor(low - margin), np.ceil(high + margin)], 0, self.shape).astype(int)

    def crop(self, bounds: np.ndarray) -> "Grid":
        """The part of this grid's lattice within whole-number `bounds`, which may reach outside it."""
        return Grid(tuple(int(n) for n in bounds[1] - bounds[0]), self.affine @ translation(bounds[0]))

    def isotropic(self, spacing_mm: float = 1) -> "Grid":
        """An orthogonal grid over the same region, along this grid's axes reordered toward RAS.

        Every storage order of one image gives the same grid.
        """
        directions = nearest_rotation(self.affine[:3, :3] / self.spacing_mm)
        order = max(itertools.permutations(range(3)), key=lambda o: np.abs(np.diag(directions[:, o])).sum())
        directions = directions[:, order]
        return self.covered_along(directions * np.where(np.diag(directions) < 0, -1, 1), spacing_mm)

    def unsheared(self) -> "Grid":
        """A grid with right angles over the same region. The slices of a tilted stack keep their planes."""
        directions, lengths = np.linalg.qr(self.affine[:3, :3])
        affine = self.affine.copy()
        affine[:3, :3] = directions * np.diag(lengths)
        square = Grid(self.shape, affine)
        centers = square.to_ijk(self.to_ras_mm(list(itertools.product(*((0, n - 1) for n in self.shape)))))
        return square.crop(np.array([centers.min(axis=0), centers.max(axis=0) + 1]).round())

    def covered_along(self, directions: np.ndarray, spacing_mm: float = 1) -> "Grid":
        """The smallest grid over this one whose axes are the orthonormal columns of `directions`."""
        corners = self.box(self.bounds).corners_ras_mm @ directions
        low, high = corners.min(axis=0), corners.max(axis=0)
        shape = np.maximum(np.ceil((high - low - 1e-2) / spacing_mm), 1)
        affine = translation(directions @ ((low + high) / 2 - spacing_mm * (shape - 1) / 2))
        affine[:3, :3] = directions * spacing_mm
        return Grid(tuple(int(n) for n in shape), affine)


@dataclass(frozen=True, eq=False)
class Volume:
    """An array indexed [i, j, k], and the affine from that index to RAS millimeters."""

    array: np.ndarray
    affine: np.ndarray
    forms: Forms | None = field(default=None, repr=False)

    @property
    def grid(self) -> Grid:
        return Grid(self.array.shape, self.affine, self.forms)


def as_slices(bounds: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(int(low), int(high)) for low, high in bounds.T)


def mask_bounds(mask: np.ndarray) -> np.ndarray:
    """The tightest bounds around a mask that is not empty."""
    axes = range(mask.ndim)
    filled = [np.flatnonzero(mask.any(axis=tuple(a for a in axes if a != axis))) for axis in axes]
    return np.array([[indices[0] for indices in filled], [indices[-1] + 1 for indices in filled]])


def bounds_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of (..., 2, dimensions) bounds, broadcast against each other."""
    overlap = bounds_overlap(first, second).prod(axis=-1)
    return overlap / (bounds_size(first).prod(axis=-1) + bounds_size(second).prod(axis=-1) - overlap)


def bounds_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The shared length along each axis."""
    low = np.maximum(first[..., 0, :], second[..., 0, :])
    return np.maximum(np.minimum(first[..., 1, :], second[..., 1, :]) - low, 0)


def bounds_size(bounds: np.ndarray) -> np.ndarray:
    return bounds[..., 1, :] - bounds[..., 0, :]


def center_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(first.mean(axis=-2) - second.mean(axis=-2), axis=-1)
