"""Loading the refinement agent."""

from pathlib import Path

import torch
from pydantic import ValidationError

from brainrl.errors import InputError
from brainrl.localize.localizer import Localizer
from brainrl.modelstore import ModelCard, model_folder, read_card, read_weights
from brainrl.presets import load_preset
from brainrl.rl.devices import device_of
from brainrl.segment.agent import Refiner
from brainrl.segment.chain import Outliner
from brainrl.segment.settings import SegmentSettings

TASK = "segment"


def load_outliner(
    model: Path | str | None, preset: str | Path | None, localizer: Localizer
) -> tuple[Outliner, ModelCard]:
    """The model's agent on the localizer's device, in the preset's chain or else in the model's own."""
    require_volume_search(localizer)
    folder = model_folder(TASK, model)
    card = read_card(folder, TASK)
    weights = {name: torch.tensor(array) for name, array in read_weights(folder).items()}
    try:
        settings = SegmentSettings.model_validate(card.settings)
        agent = Refiner(settings.widths)
        agent.load_state_dict(weights)
    except (ValidationError, RuntimeError) as error:
        raise InputError(f"{folder}: the model is damaged, its weights do not fit its card") from error
    chain = (settings if preset is None else load_preset(TASK, preset, SegmentSettings)).chain
    return Outliner(agent.to(device_of(localizer)), chain), card


def require_volume_search(localizer: Localizer) -> None:
    if localizer.evidence is None:
        raise InputError("this tumor model searches single slices; outlining needs one that finds 3D boxes")
