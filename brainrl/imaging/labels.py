"""What the numbers in a tumor mask mean, and the lesions that a mask holds."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from brainrl.imaging.geometry import mask_bounds

NECROSIS, EDEMA, ENHANCING = 1, 2, 3
REGIONS = ("whole", "core", "enhancing")
SPECK_MM3 = 30

# Files keep these keys. People read the titles: label 1 also holds solid tumor, and "necrosis" means grade 4.
PART_TITLES = {
    "necrosis": "non-enhancing core",
    "edema": "edema",
    "enhancing": "enhancing tumor",
    "core": "tumor core",
    "whole": "whole tumor",
}


@dataclass(frozen=True)
class Part:
    """How a part of a target reads and looks, in pictures, scenes and DICOM SEG alike."""

    title: str
    color: tuple[int, int, int]
    code: tuple[str, str]
    """SNOMED CT's value and meaning."""
    label: int = 0
    """Its value in a mask. A region, which joins several parts, has none."""
    side: str | None = None
    is_anatomy: bool = False


# Tissue levels nest, so one array holds the brain and all three regions: `tissue >= CORE` is the core.
OUTSIDE, BRAIN, WHOLE, CORE, ENHANCING_CORE = range(5)
_LEVEL_OF_LABEL = np.array([OUTSIDE, CORE, WHOLE, ENHANCING_CORE, ENHANCING_CORE, WHOLE], np.uint8)

# The label of each part and region that a segment can be. A region takes that of its outermost part.
PART_LABELS = {"necrosis": NECROSIS, "edema": EDEMA, "enhancing": ENHANCING, "core": NECROSIS, "whole": EDEMA}
NO_TUMOR = "none"
_TUMOR = r"tumou?r|lesion|glio|neoplasm|metast|\b(?:gbm|gtv|mass)\b"
_NOT_ENHANCING = r"(?:non|un|not) ?enhanc"
# The first that fits a segment's name gives its part.
_PART_OF_NAME = {
    r"cavity|ventric|hippocamp|\b(?:background|csf|skull|normal|(?:white|gr[ae]y) matter)\b": NO_TUMOR,
    r"^(?:whole )?(?:brain|head)(?: mask)?$": NO_TUMOR,
    r"whole|\bwt\b": "whole",
    r"edema|ödem|hyperintens|\b(?:ed|snfh)\b": "edema",
    rf"necro|nekro|{_NOT_ENHANCING}|\b(?:ncr|net|netc)\b": "necrosis",
    r"enhanc|\bet\b": "enhancing",
    r"\b(?:core|tc)\b": "core",
    _TUMOR: "whole",
}


def tumor_part(name: str) -> str | None:
    """What a segment's name stands for: one of `PART_LABELS`, `NO_TUMOR`, or None if it does not tell."""
    return next((part for pattern, part in _PART_OF_NAME.items() if re.search(pattern, _words(name))), None)


def is_whole_if_alone(name: str) -> bool:
    """Beside other parts, "non-enhancing tumor" is the core. Alone, it is all of a low-grade glioma."""
    words = _words(name)
    names_core = re.search(r"core|necro|nekro|\b(?:ncr|netc|tc)\b", words)
    return bool(re.search(_NOT_ENHANCING, words) and re.search(_TUMOR, words) and not names_core)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def tumor_label(name: str) -> int | None:
    """The label of `tumor_part`, which is 0 for what is no tumor."""
    return None if (part := tumor_part(name)) is None else PART_LABELS.get(part, 0)


def paint(
    shape: tuple[int, ...], segments: Iterable[tuple[int, np.ndarray]], outer: int | None
) -> np.ndarray:
    """Each mask with its label, unless that is 0. The smaller wins, and every other label covers `outer`."""
    ordered = sorted(segments, key=lambda one: (one[0] != outer, -np.count_nonzero(one[1]), one[0]))
    labels = np.zeros(shape, np.min_scalar_type(max((label for label, _ in ordered), default=0)))
    for label, mask in ordered:
        if label:
            labels[mask] = label
    return labels


def known_regions(parts: Collection[str]) -> tuple[str, ...]:
    """The regions that segments of these `PART_LABELS` tell.

    Who draws a tumor part by part leaves out only those that it lacks. Beside a region that was drawn as
    one, a part may just not have been drawn.
    """
    by_parts = not {"whole", "core"} & set(parts) or "edema" in parts
    is_divided = "necrosis" in parts and ("enhancing" in parts or (by_parts and "core" not in parts))
    knows = {
        "whole": "whole" in parts or "edema" in parts,
        "core": "core" in parts or is_divided or {"edema", "enhancing"} <= set(parts),
        "enhancing": "enhancing" in parts or is_divided,
    }
    return tuple(region for region in REGIONS if knows[region])


def segments_of(regions: Collection[str]) -> dict[int, str]:
    """The part that each label stands for in a mask of ours.

    An undivided tumor takes edema's value, so that a reader who merges labels into regions finds no core.
    """
    if "core" not in regions:
        return {EDEMA: "whole"}
    parts = {NECROSIS: "necrosis", EDEMA: "edema", ENHANCING: "enhancing"}
    return {label: part for label, part in parts.items() if label != EDEMA or "whole" in regions}


def tissue_levels(labels: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Enhancing tumor is label 3 or, in older BraTS data, 4. Any higher label counts as whole tumor only."""
    return np.maximum(_LEVEL_OF_LABEL.take(labels.astype(np.intp), mode="clip"), brain)


def region_masks(labels: np.ndarray) -> dict[str, np.ndarray]:
    tissue = tissue_levels(labels, np.zeros(labels.shape, bool))
    return {name: tissue >= WHOLE + index for index, name in enumerate(REGIONS)}


@dataclass(frozen=True, eq=False)
class Component:
    """A connected region. `mask` covers `bounds` only."""

    bounds: np.ndarray
    mask: np.ndarray

    @property
    def voxels(self) -> int:
        return int(np.count_nonzero(self.mask))


def components(mask: np.ndarray, min_voxels: int = 1) -> list[Component]:
    """The 26-connected (in 2D, 8-connected) regions of a mask, largest first."""
    from scipy import ndimage  # Slow to import, and a report needs only the titles above.

    if not mask.any():
        return []
    low, high = mask_bounds(mask)
    numbered, _ = ndimage.label(mask[tuple(map(slice, low, high))], np.ones((3,) * mask.ndim))
    found = [
        Component(low + np.array([(run.start, run.stop) for run in where]).T, numbered[where] == number)
        for number, where in enumerate(ndimage.find_objects(numbered), 1)
    ]
    return sorted((one for one in found if one.voxels >= min_voxels), key=lambda component: -component.voxels)
