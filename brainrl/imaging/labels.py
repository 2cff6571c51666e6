"""What the numbers in a tumor mask mean, and the lesions that a mask holds."""

import re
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
    "left hippocampus": "left hippocampus",
    "right hippocampus": "right hippocampus",
}
# RGB, 0 to 255. The one palette of pictures, scenes and DICOM SEG.
PART_COLORS = {
    "necrosis": (255, 70, 70),
    "edema": (70, 230, 110),
    "enhancing": (90, 150, 255),
    "whole": (240, 110, 230),
    "left hippocampus": (255, 70, 70),
    "right hippocampus": (70, 230, 110),
}

# Tissue levels nest, so one array holds the brain and all three regions: `tissue >= CORE` is the core.
OUTSIDE, BRAIN, WHOLE, CORE, ENHANCING_CORE = range(5)
_LEVEL_OF_LABEL = np.array([OUTSIDE, CORE, WHOLE, ENHANCING_CORE, ENHANCING_CORE, WHOLE], np.uint8)

# The first that fits a segment's name gives its label. Tumor that is not divided takes edema's.
_LABEL_OF_NAME = {
    r"cavity|ventric|hippocamp|\b(?:background|csf|skull|normal|(?:white|gr[ae]y) matter)\b": 0,
    r"^(?:whole )?(?:brain|head)(?: mask)?$": 0,
    r"edema|ödem|whole|hyperintens|\b(?:wt|ed|snfh)\b": EDEMA,
    r"necro|nekro|(?:non|un|not) ?enhanc|\b(?:ncr|net|netc|tc)\b": NECROSIS,
    r"enhanc|\bet\b": ENHANCING,
    r"\bcore\b": NECROSIS,
    r"tumou?r|lesion|glio|neoplasm|metast|\b(?:gbm|gtv|mass)\b": EDEMA,
}


def tumor_label(name: str) -> int | None:
    """The label that a segment's name stands for: 0 if it is no tumor, and None if the name does not tell."""
    words = " ".join(re.findall(r"[^\W_]+", name.lower()))
    return next((label for pattern, label in _LABEL_OF_NAME.items() if re.search(pattern, words)), None)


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
