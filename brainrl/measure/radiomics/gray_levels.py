"""A region's intensities: their statistics, and their gray levels, laid out for finding neighbors."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brainrl.errors import InputError
from brainrl.measure.radiomics.settings import RadiomicsSettings

MAX_GRAY_LEVELS = 4096
EPSILON = float(np.spacing(1))


@dataclass(frozen=True, eq=False)
class GrayLevels:
    """`levels` lists the gray levels that occur, in ascending order.

    `block` holds each voxel's rank among them, from 1. It is 0 outside the region, and its margin is wide
    enough that every neighbor of a voxel lies inside it. `positions` are the region's flat indices in
    `block`, and `ranks` the values there.
    """

    levels: np.ndarray
    block: np.ndarray
    positions: np.ndarray
    ranks: np.ndarray
    slice_axis: int | None

    @classmethod
    def of(cls, values: np.ndarray, region: np.ndarray, settings: RadiomicsSettings) -> "GrayLevels":
        """`values` are the intensities of `region`'s voxels, in C order."""
        binned = _binned(values, settings)
        present = np.bincount(binned) > 0
        ranks = np.cumsum(present)[binned]
        padded = np.pad(np.ascontiguousarray(region), max(settings.distances))
        block = np.zeros(padded.shape, np.min_scalar_type(present.sum()))
        positions = np.flatnonzero(padded)
        block.ravel()[positions] = ranks
        return cls(np.flatnonzero(present), block, positions, ranks, settings.slice_axis)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.count_by_level(self.ranks)

    def count_by_level(self, ranks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(ranks, weights, minlength=len(self.levels) + 1)[1:]

    def level_image(self, dtype: type) -> np.ndarray:
        """`block`, flattened, with the gray levels in place of their ranks."""
        image: np.ndarray = np.zeros(self.block.size, dtype)
        image[self.positions] = self.levels[self.ranks - 1]
        return image

    def directions(self, distances: Sequence[int] = (1,)) -> list[tuple[np.ndarray, int]]:
        """One of each opposite pair of neighbors: its offset in voxels, and its step in memory."""
        reach = range(-max(distances), max(distances) + 1)
        strides = np.array(self.block.strides) // self.block.itemsize
        return [
            (np.array(offset), int(strides @ offset))
            for offset in itertools.product(reach, repeat=3)
            if offset > (0, 0, 0)
            and max(map(abs, offset)) in distances
            and (self.slice_axis is None or offset[self.slice_axis] == 0)
        ]


def intensity_features(values: np.ndarray, voxel_mm3: float, shift: float) -> dict[str, float]:
    """`shift` is added for the three energy features only, to keep negative values from counting as large."""
    ordered = np.sort(values.astype(float))
    p10, p25, median, p75, p90 = np.percentile(ordered, [10, 25, 50, 75, 90])
    mean = ordered.mean()
    centered = ordered - mean
    squares = centered * centered
    variance = squares.mean()
    middle = ordered[np.searchsorted(ordered, p10) : np.searchsorted(ordered, p90, side="right")]
    energy = np.square(ordered + shift).sum()
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": energy,
        "InterquartileRange": p75 - p25,
        "Kurtosis": (squares * squares).mean() / variance**2 if variance else 0.0,
        "Maximum": ordered[-1],
        "MeanAbsoluteDeviation": np.abs(centered).mean(),
        "Mean": mean,
        "Median": median,
        "Minimum": ordered[0],
        "Range": ordered[-1] - ordered[0],
        "RobustMeanAbsoluteDeviation": np.abs(middle - middle.mean()).mean() if middle.size else np.nan,
        "RootMeanSquared": np.sqrt(energy / ordered.size),
        "Skewness": (squares * centered).mean() / variance**1.5 if variance else 0.0,
        "TotalEnergy": energy * voxel_mm3,
        "Variance": variance,
    }


def histogram_features(gray: GrayLevels) -> dict[str, float]:
    shares = gray.counts / gray.counts.sum()
    return {"Entropy": entropy_bits(shares), "Uniformity": shares @ shares}


def entropy_bits(shares: np.ndarray) -> float:
    return float(-(shares @ np.log2(shares + EPSILON)))


def mean_over_directions(features: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: sum(one[name] for one in features) / len(features) for name in next(iter(features), {})}


def _binned(values: np.ndarray, settings: RadiomicsSettings) -> np.ndarray:
    if settings.binCount:
        inner_edges = np.histogram_bin_edges(values, settings.binCount)[:-1]
        return np.searchsorted(inner_edges, values, side="right")
    low, high, width = float(values.min()), float(values.max()), settings.binWidth
    if (high - low) / width > MAX_GRAY_LEVELS:
        raise InputError(
            f"intensities from {low:g} to {high:g} make over {MAX_GRAY_LEVELS} gray levels at bin width "
            f"{width:g}; set a larger binWidth, a binCount or normalize in a parameter file"
        )
    edges = np.arange(low - low % width, high + 2 * width, width)
    # Division finds the bin at once; the comparisons settle values that rounding put one bin off.
    below = ((values - edges[0]) / width).astype(np.intp).clip(0, len(edges) - 2)
    return np.maximum(below + (values >= edges[below]) + (values >= edges[below + 1]), 1)
