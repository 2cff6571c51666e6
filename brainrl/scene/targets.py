"""What a run or an outline is of."""

from typing import Literal

from brainrl.results import Localization
from brainrl.targets import hippocampus

Target = Literal["tumor", "hippocampus"]
TUMOR: Target = "tumor"
HIPPOCAMPUS: Target = "hippocampus"
TARGETS = (TUMOR, HIPPOCAMPUS)

SIDE_OF_LABEL = {label: label.split()[0] for label in hippocampus.TARGET.labels.values()}
"""A hippocampus has its side in its label."""


def target_of_result(result: Localization) -> Target:
    """Where nothing was found, only the model's task or scope tells."""
    task = result.models.get("localizer", {}).get("task")
    return HIPPOCAMPUS if task == HIPPOCAMPUS or result.scope == hippocampus.TARGET.scope else TUMOR
