"""A voxel's level: how many of the nested regions (whole, core, enhancing) hold it."""

from collections.abc import Collection

import numpy as np

from brainrl.imaging.labels import REGIONS, region_masks


def to_levels(labels: np.ndarray) -> np.ndarray:
    return levels_from(np.array(list(region_masks(labels).values())))


def level_count(sequences: Collection[str]) -> int:
    """Core and enhancing tumor are defined on contrast T1."""
    return len(REGIONS) if "t1ce" in sequences else 1


def levels_from(regions: np.ndarray) -> np.ndarray:
    """Levels for masks [region, ...], outermost first. A region counts only inside the one before it."""
    levels = np.zeros(regions.shape[1:], np.uint8)
    for level, region in enumerate(regions):
        levels += region & (levels == level)
    return levels
