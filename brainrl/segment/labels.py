"""Tumor labels, and which of them a set of sequences supports.

Inside the engine a voxel has a depth: how many of the nested regions (whole, core, enhancing) hold it.
"""

from collections.abc import Collection

import numpy as np

from brainrl.imaging.labels import EDEMA, ENHANCING, NECROSIS, REGIONS, region_masks, segments_of
from brainrl.imaging.reference import CORE_ONLY, WHOLE_ONLY

_LABEL_OF_DEPTH = np.array([0, EDEMA, NECROSIS, ENHANCING], np.uint8)
_PARTS = {
    "necrosis": (NECROSIS,),
    "edema": (EDEMA,),
    "enhancing": (ENHANCING,),
    "core": (NECROSIS, ENHANCING),
    "whole": (NECROSIS, EDEMA, ENHANCING),
}


def regions_shown(sequences: Collection[str], parts_learned: bool = True) -> tuple[str, ...]:
    """The regions that can be outlined: the core needs contrast, and edema t2 or flair."""
    if "t1ce" not in sequences or not parts_learned:
        return WHOLE_ONLY
    return REGIONS if _shows_edema(sequences) else CORE_ONLY


def limits(sequences: Collection[str], regions: Collection[str]) -> list[str]:
    """What a result must say about the regions that it lacks."""
    if "core" in regions:
        return [] if "whole" in regions else ["No t2 or flair: edema is neither outlined nor measured."]
    cause = "The tumor model has not learned the parts" if "t1ce" in sequences else "No t1ce"
    undivided = f"{cause}: only the whole tumor is outlined (label 2), not its parts."
    if _shows_edema(sequences):
        return [undivided]
    return [undivided, "t1 alone shows edema poorly: the outline and its volume are rough."]


def _shows_edema(sequences: Collection[str]) -> bool:
    return "t2" in sequences or "flair" in sequences


def to_labels(levels: np.ndarray, regions: Collection[str]) -> np.ndarray:
    """The labels of `depth`, with nothing but `regions`."""
    if "core" not in regions:
        return (levels > 0) * np.uint8(EDEMA)
    return (_LABEL_OF_DEPTH * np.isin(_LABEL_OF_DEPTH, list(segments_of(regions))))[levels]


def to_levels(labels: np.ndarray) -> np.ndarray:
    return levels_from(np.array(list(region_masks(labels).values())))


def volumes_ml(labels: np.ndarray, voxel_mm3: float, regions: Collection[str]) -> dict[str, float]:
    """Of each segment, and of each of `regions`."""
    counts = np.bincount(labels[labels > 0], minlength=len(_LABEL_OF_DEPTH))
    return {
        part: round(float(counts[list(_PARTS[part])].sum()) * voxel_mm3 / 1000, 3)
        for part in _PARTS
        if part in (*segments_of(regions).values(), *regions)
    }


def level_count(sequences: Collection[str]) -> int:
    """Core and enhancing tumor are defined on contrast T1."""
    return len(REGIONS) if "t1ce" in sequences else 1


def levels_from(regions: np.ndarray) -> np.ndarray:
    """Depths for masks [region, ...], outermost first. A region counts only inside the one before it."""
    levels = np.zeros(regions.shape[1:], np.uint8)
    for level, region in enumerate(regions):
        levels += region & (levels == level)
    return levels
