"""Tumor labels, and which of them a set of sequences supports.

Inside the engine a voxel has a depth: how many of the nested regions (whole, core, enhancing) hold it.
"""

from collections.abc import Collection

import numpy as np

from brainrl.imaging.labels import EDEMA, ENHANCING, NECROSIS, REGIONS, region_masks

_LABEL_OF_DEPTH = np.array([0, EDEMA, NECROSIS, ENHANCING], np.uint8)
_PARTS = {
    "necrosis": (NECROSIS,),
    "edema": (EDEMA,),
    "enhancing": (ENHANCING,),
    "core": (NECROSIS, ENHANCING),
    "whole": (NECROSIS, EDEMA, ENHANCING),
}


def segment_names(sequences: Collection[str]) -> dict[int, str]:
    """What each label value means in a mask that was made from `sequences`.

    An undivided tumor takes edema's value, so that a reader who merges labels into regions finds no core.
    """
    if "t1ce" not in sequences:
        return {EDEMA: "whole"}
    if not shows_edema(sequences):
        return {NECROSIS: "necrosis", ENHANCING: "enhancing"}
    return {NECROSIS: "necrosis", EDEMA: "edema", ENHANCING: "enhancing"}


def shows_edema(sequences: Collection[str]) -> bool:
    return "t2" in sequences or "flair" in sequences


def supported_parts(sequences: Collection[str]) -> list[str]:
    """The labels and regions that `sequences` can measure."""
    if "t1ce" not in sequences:
        return ["whole"]
    return list(_PARTS) if shows_edema(sequences) else ["necrosis", "enhancing", "core"]


def limits(sequences: Collection[str]) -> list[str]:
    """What a result must say about missing sequences."""
    if "t1ce" in sequences:
        return [] if shows_edema(sequences) else ["No t2 or flair: edema is neither outlined nor measured."]
    undivided = "No t1ce: only the whole tumor is outlined (label 2), not its parts."
    if shows_edema(sequences):
        return [undivided]
    return [undivided, "t1 alone shows edema poorly: the outline and its volume are rough."]


def to_labels(depth: np.ndarray, sequences: Collection[str]) -> np.ndarray:
    """The labels of `depth`, without the parts that `sequences` cannot show."""
    names = segment_names(sequences)
    if "whole" in names.values():
        return (depth > 0) * np.uint8(EDEMA)
    return (_LABEL_OF_DEPTH * np.isin(_LABEL_OF_DEPTH, list(names)))[depth]


def to_depth(labels: np.ndarray) -> np.ndarray:
    return depth_from(np.array(list(region_masks(labels).values())))


def volumes_ml(labels: np.ndarray, voxel_mm3: float, sequences: Collection[str]) -> dict[str, float]:
    counts = np.bincount(labels[labels > 0], minlength=len(_LABEL_OF_DEPTH))
    return {
        part: round(float(counts[list(_PARTS[part])].sum()) * voxel_mm3 / 1000, 3)
        for part in supported_parts(sequences)
    }


def deepest(sequences: Collection[str]) -> int:
    """Core and enhancing tumor are defined on contrast T1."""
    return len(REGIONS) if "t1ce" in sequences else 1


def depth_from(regions: np.ndarray) -> np.ndarray:
    """Depths for masks [region, ...], outermost first. A region counts only inside the one before it."""
    depth = np.zeros(regions.shape[1:], np.uint8)
    for level, region in enumerate(regions):
        depth += region & (depth == level)
    return depth
