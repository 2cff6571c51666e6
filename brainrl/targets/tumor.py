"""Brain tumors, in BraTS' three parts."""

from collections.abc import Collection

import numpy as np

from brainrl.imaging.labels import EDEMA, ENHANCING, NECROSIS, PART_TITLES, REGIONS, Part, segments_of
from brainrl.imaging.reference import CORE_ONLY, WHOLE_ONLY
from brainrl.imaging.sequences import SEQUENCES
from brainrl.targets.target import Target

# SNOMED has one code for a tumor, enhancing or not.
_NEOPLASM = ("108369006", "Neoplasm")
_LABEL_OF_LEVEL = np.array([0, EDEMA, NECROSIS, ENHANCING], np.uint8)
_LABELS_OF_PART = {
    "necrosis": (NECROSIS,),
    "edema": (EDEMA,),
    "enhancing": (ENHANCING,),
    "core": (NECROSIS, ENHANCING),
    "whole": (NECROSIS, EDEMA, ENHANCING),
}


class Tumor(Target):
    """The core needs contrast, and edema t2 or flair."""

    def regions_shown(self, sequences: Collection[str], parts_learned: bool = True) -> tuple[str, ...]:
        if "t1ce" not in sequences or not parts_learned:
            return WHOLE_ONLY
        return REGIONS if _shows_edema(sequences) else CORE_ONLY

    def segments(self, regions: Collection[str]) -> dict[int, str]:
        return segments_of(regions)

    def labels_of(self, levels: np.ndarray, regions: Collection[str]) -> np.ndarray:
        if "core" not in regions:
            return (levels > 0) * np.uint8(EDEMA)
        return (_LABEL_OF_LEVEL * np.isin(_LABEL_OF_LEVEL, list(segments_of(regions))))[levels]

    def measured(self, regions: Collection[str]) -> dict[str, tuple[int, ...]]:
        known = (*segments_of(regions).values(), *regions)
        return {part: labels for part, labels in _LABELS_OF_PART.items() if part in known}

    def search_limits(self, sequences: Collection[str]) -> list[str]:
        if _shows_edema(sequences):
            return []
        return [
            "Without t2 or flair, edema is hard to see: boxes are less exact, and more lesions are missed. "
            "A box takes in the likely edema, so it can be far larger than the part that enhances."
        ]

    def outline_limits(self, sequences: Collection[str], regions: Collection[str]) -> list[str]:
        if "core" in regions:
            return [] if "whole" in regions else ["No t2 or flair: edema is neither outlined nor measured."]
        cause = "The tumor model has not learned the parts" if "t1ce" in sequences else "No t1ce"
        undivided = f"{cause}: only the whole tumor is outlined (label 2), not its parts."
        if _shows_edema(sequences):
            return [undivided]
        return [undivided, "t1 alone shows edema poorly: the outline and its volume are rough."]


def _shows_edema(sequences: Collection[str]) -> bool:
    return "t2" in sequences or "flair" in sequences


TARGET = TUMOR = Tumor(
    name="tumor",
    plural="tumors",
    scope="For research only, not for diagnosis. Trained on untreated gliomas. "
    "No finding does not exclude disease.",
    sequences=SEQUENCES,
    parts={
        "necrosis": Part(PART_TITLES["necrosis"], (255, 70, 70), _NEOPLASM, NECROSIS),
        "edema": Part(PART_TITLES["edema"], (70, 230, 110), ("79654002", "Edema"), EDEMA),
        "enhancing": Part(PART_TITLES["enhancing"], (90, 150, 255), _NEOPLASM, ENHANCING),
        "core": Part(PART_TITLES["core"], (255, 70, 70), _NEOPLASM),
        "whole": Part(PART_TITLES["whole"], (240, 110, 230), _NEOPLASM),
    },
    regions=REGIONS,
    refiner="segment",
    is_default=True,
)
