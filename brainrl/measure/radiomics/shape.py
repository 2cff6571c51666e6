"""Features of a region's form alone. Its marching-cubes surface is measured without being built."""

from functools import cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from brainrl.imaging.geometry import as_slices, mask_bounds

_MIRRORING_CORNER = (0, 1, 1)
_MOST_TRIANGLES = 5
_BRUTE_FORCE_POINTS = 400


def shape_features(region: np.ndarray, spacing_mm: np.ndarray) -> dict[str, float]:
    padded = np.pad(np.ascontiguousarray(region[as_slices(mask_bounds(region))]), 1)
    area_mm2, volume_mm3 = _area_and_volume(padded, spacing_mm)
    diameter_mm, (row_mm, column_mm, slice_mm) = _diameters(padded, spacing_mm)
    indices = np.unravel_index(np.flatnonzero(padded), padded.shape)
    covariance_mm2 = np.cov(indices, bias=True) * np.outer(spacing_mm, spacing_mm)
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(covariance_mm2).clip(0))
    return {
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": column_mm,
        "Maximum2DDiameterRow": row_mm,
        "Maximum2DDiameterSlice": slice_mm,
        "Maximum3DDiameter": diameter_mm,
        "MeshVolume": volume_mm3,
        "MinorAxisLength": minor,
        "Sphericity": np.cbrt(36 * np.pi * volume_mm3**2) / area_mm2,
        "SurfaceArea": area_mm2,
        "SurfaceVolumeRatio": area_mm2 / volume_mm3,
        "VoxelVolume": np.count_nonzero(padded) * spacing_mm.prod(),
    }


def _area_and_volume(padded: np.ndarray, spacing_mm: np.ndarray) -> tuple[float, float]:
    """In mm2 and mm3. `padded` has an empty margin of exactly one voxel.

    Cubes of eight voxels come in 256 patterns, so it is enough to count each and to sum its positions.
    """
    patterns = padded.view(np.uint8)
    patterns = patterns[:, :, :-1] + patterns[:, :, 1:] * np.uint8(2)
    patterns = patterns[:, :-1] + patterns[:, 1:] * np.uint8(4)
    patterns = patterns[:-1] + patterns[1:] * np.uint8(16)
    crossed = np.flatnonzero((patterns > 0) & (patterns < 255))
    kinds = patterns.ravel()[crossed]
    counts = np.bincount(kinds, minlength=256)
    positions = [np.bincount(kinds, axis, 256) for axis in np.unravel_index(crossed, patterns.shape)]

    first, second, third = np.moveaxis(_triangles() * spacing_mm, 2, 0)
    normals = np.cross(second - first, third - first)
    area = counts @ np.linalg.norm(normals, axis=-1).sum(axis=1) / 2
    within_cubes = counts @ (first * normals).sum(axis=(1, 2))
    from_positions = (np.transpose(positions) * spacing_mm * normals.sum(axis=1)).sum()
    return float(area), abs(float(within_cubes + from_positions)) / 6


def _diameters(padded: np.ndarray, spacing_mm: np.ndarray) -> tuple[float, list[float]]:
    """The greatest distance in mm between two vertices, and the greatest within a plane across each axis."""
    half_steps = np.concatenate([_vertices_along(padded, axis) for axis in range(3)])
    points_mm = half_steps * (spacing_mm / 2)
    in_planes = [_widest_plane(np.delete(points_mm, axis, 1), half_steps[:, axis]) for axis in range(3)]
    return _diameter(points_mm, max(in_planes)), in_planes


@cache
def _triangles() -> np.ndarray:
    """[pattern, triangle, vertex, axis]; unused triangles are zero.

    These are Lorensen's triangles. Like pyradiomics, half of the patterns reuse those of their inverse,
    turned inside out: on ambiguous cubes that changes the area.
    """
    table = np.zeros((256, _MOST_TRIANGLES, 3, 3))
    for pattern in range(1, 255):
        cube = (pattern >> np.arange(8) & 1).reshape(2, 2, 2)
        if not cube[_MIRRORING_CORNER]:
            vertices, faces, _, _ = marching_cubes(cube, 0.5, method="lorensen")
            table[pattern, : len(faces)] = vertices[faces]
            table[255 - pattern, : len(faces)] = vertices[faces[:, ::-1]]
    return table


def _vertices_along(padded: np.ndarray, axis: int) -> np.ndarray:
    """The points midway between an inside and an outside voxel, in half voxels."""
    changes = np.diff(padded, axis=axis)
    half_steps = 2 * np.column_stack(np.unravel_index(np.flatnonzero(changes), changes.shape))
    half_steps[:, axis] += 1
    return half_steps.astype(np.int16)


def _widest_plane(points: np.ndarray, plane_of_point: np.ndarray) -> float:
    order = np.argsort(plane_of_point, kind="stable")
    points = points[order]
    starts = np.flatnonzero(np.diff(plane_of_point[order], prepend=-1))
    planes = np.split(points, starts[1:])
    diagonals = np.hypot(*(np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)).T)
    widest = 0.0
    for plane in np.argsort(-diagonals):
        if diagonals[plane] <= widest:
            break
        widest = _diameter(planes[plane], widest)
    return widest


def _diameter(points: np.ndarray, at_least: float) -> float:
    """The greatest distance between two points, or `at_least` if that is more."""
    offsets = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    # By the triangle inequality, a point too near the center cannot end a longer line.
    points = points[radii + radii.max() > at_least]
    if len(points) > _BRUTE_FORCE_POINTS:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]
    return float(pdist(points).max(initial=at_least))
