"""Brain tumors, in BraTS' three parts."""

from brainrl.imaging.labels import EDEMA, ENHANCING, NECROSIS, PART_TITLES, Part
from brainrl.imaging.sequences import SEQUENCES
from brainrl.targets.target import Target

# SNOMED has one code for a tumor, enhancing or not.
_NEOPLASM = ("108369006", "Neoplasm")

TARGET = Target(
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
    refiner="segment",
    is_default=True,
)
