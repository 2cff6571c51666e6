"""What a run or an outline is of."""

from typing import Literal

from brainrl.bilateral.results import NAMES, SCOPE
from brainrl.results import Localization

Target = Literal["tumor", "hippocampus"]
TUMOR: Target = "tumor"
HIPPOCAMPUS: Target = "hippocampus"
TARGETS = (TUMOR, HIPPOCAMPUS)

SIDE_OF_LABEL = {label: label.split()[0] for label in NAMES.values()}
"""A hippocampus has its side in its label."""


def target_of_result(result: Localization) -> Target:
    """Where nothing was found, only the model's task or scope tells."""
    task = result.models.get("localizer", {}).get("task")
    return HIPPOCAMPUS if task == HIPPOCAMPUS or result.scope == SCOPE else TUMOR
