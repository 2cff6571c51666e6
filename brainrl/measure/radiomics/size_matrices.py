"""The three matrices of gray level against size: of runs (GLRLM), zones (GLSZM) and dependence (GLDM)."""

import numpy as np
from skimage.measure import label

from brainrl.measure.radiomics.gray_levels import GrayLevels, entropy_bits, mean_over_directions
from brainrl.measure.radiomics.names import SIZE_MATRIX_NAMES
from brainrl.measure.radiomics.settings import RadiomicsSettings


def glrlm_features(gray: GrayLevels, spacing_mm: np.ndarray, settings: RadiomicsSettings) -> dict[str, float]:
    """The mean over directions or, with a weighting norm, the features of their weighted sum."""
    sizes = np.arange(1, max(gray.block.shape) + 1)
    found, merged = [], np.zeros((len(gray.levels), len(sizes)))
    for offset, step in gray.directions():
        counts = _run_counts(gray, step, len(sizes))
        if not (counts[:, 1:].any() or _has_two_in_line(gray, offset, step)):
            continue
        if settings.weightingNorm:
            merged += counts * (settings.step_length(offset * spacing_mm) or 1)
        else:
            found.append(_matrix_features("glrlm", counts, gray.levels, sizes))
    if merged.any():
        return _matrix_features("glrlm", merged, gray.levels, sizes)
    return mean_over_directions(found)


def glszm_features(gray: GrayLevels) -> dict[str, float]:
    block = gray.block
    if gray.slice_axis is None:
        zones = label(block, connectivity=3)
    else:
        # An empty slice between every two keeps each zone within its own.
        spaced = np.insert(block, range(block.shape[gray.slice_axis]), 0, gray.slice_axis)
        zones = label(spaced, connectivity=3).take(
            range(1, spaced.shape[gray.slice_axis], 2), gray.slice_axis
        )
    zone_of_voxel = zones.ravel()[gray.positions] - 1
    sizes, size_of_zone = np.unique(np.bincount(zone_of_voxel), return_inverse=True)
    rank_of_zone = np.empty(len(size_of_zone), np.intp)
    rank_of_zone[zone_of_voxel] = gray.ranks
    counts = _tally(gray, rank_of_zone, size_of_zone, len(sizes))
    return _matrix_features("glszm", counts, gray.levels, sizes)


def gldm_features(gray: GrayLevels, settings: RadiomicsSettings) -> dict[str, float]:
    image = gray.level_image(np.int16)
    inside = image > 0
    dependent = np.zeros(image.size, np.uint16)
    directions = gray.directions(settings.distances)
    for _, step in directions:
        alike = (np.abs(image[step:] - image[:-step]) <= settings.gldm_a) & inside[step:] & inside[:-step]
        dependent[step:] += alike
        dependent[:-step] += alike
    sizes = np.arange(1, 2 * len(directions) + 2)
    counts = _tally(gray, gray.ranks, dependent[gray.positions], len(sizes))
    return _matrix_features("gldm", counts, gray.levels, sizes)


def _run_counts(gray: GrayLevels, step: int, longest: int) -> np.ndarray:
    """Follow all runs of two or more voxels at once. Every other voxel is a run of one."""
    voxels = gray.block.ravel()
    continues = np.zeros(voxels.size, bool)
    continues[:-step] = (voxels[step:] == voxels[:-step]) & (voxels[step:] > 0)
    fronts = np.flatnonzero(continues[step:] > continues[:-step]) + step
    at_least = np.zeros((len(gray.levels), longest + 1), np.intp)
    for length in range(2, longest + 1):
        if not fronts.size:
            break
        at_least[:, length - 1] = gray.count_by_level(voxels.take(fronts))
        fronts += step
        fronts = fronts.compress(continues.take(fronts))
    at_least[:, 0] = gray.counts - at_least.sum(axis=1)
    return at_least[:, :-1] - at_least[:, 1:]


def _has_two_in_line(gray: GrayLevels, offset: np.ndarray, step: int) -> bool:
    """pyradiomics leaves out a direction in which no line meets the region twice."""
    if gray.block.ravel()[step:].take(gray.positions).any():
        return True
    points = np.column_stack(np.unravel_index(gray.positions, gray.block.shape))
    return len(np.unique(np.cross(points, offset), axis=0)) < len(points)


def _tally(gray: GrayLevels, ranks: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
    return np.bincount((ranks - 1) * width + columns, minlength=len(gray.levels) * width).reshape(-1, width)


def _matrix_features(
    kind: str, counts: np.ndarray, levels: np.ndarray, sizes: np.ndarray
) -> dict[str, float]:
    total = counts.sum()
    shares = counts / total
    by_level, by_size = shares.sum(axis=1), shares.sum(axis=0)
    high, large = levels.astype(float) ** 2, sizes.astype(float) ** 2
    statistics = {
        "small": by_size @ (1 / large),
        "large": by_size @ large,
        "low": by_level @ (1 / high),
        "high": by_level @ high,
        "small low": (1 / high) @ shares @ (1 / large),
        "small high": high @ shares @ (1 / large),
        "large low": (1 / high) @ shares @ large,
        "large high": high @ shares @ large,
        "level nonuniformity": total * (by_level @ by_level),
        "level nonuniformity share": by_level @ by_level,
        "size nonuniformity": total * (by_size @ by_size),
        "size nonuniformity share": by_size @ by_size,
        "level variance": by_level @ (levels - by_level @ levels) ** 2,
        "size variance": by_size @ (sizes - by_size @ sizes) ** 2,
        "entropy": entropy_bits(shares[shares > 0]),
        "percentage": 1 / (by_size @ sizes),
    }
    return {name: statistics[statistic] for statistic, name in SIZE_MATRIX_NAMES[kind].items()}
