"""Loading the refinement agent."""

from pathlib import Path

from brainrl.devices import device_of
from brainrl.errors import InputError
from brainrl.localize.loading import load_network
from brainrl.localize.localizer import Localizer
from brainrl.modelstore import ModelCard, model_folder
from brainrl.presets import load_preset
from brainrl.segment.agent import Refiner
from brainrl.segment.chain import Outliner
from brainrl.segment.settings import SegmentSettings

TASK = "segment"


def load_outliner(
    model: Path | str | None, preset: str | Path | None, localizer: Localizer
) -> tuple[Outliner, ModelCard]:
    """The model's agent on the localizer's device, in the preset's chain or else in the model's own."""
    require_volume_search(localizer)
    device = device_of(localizer).type
    agent, card = load_network(model_folder(TASK, model), TASK, SegmentSettings, _refiner, device)
    settings = (
        SegmentSettings.model_validate(card.settings)
        if preset is None
        else load_preset(TASK, preset, SegmentSettings)
    )
    return Outliner(agent, settings.chain, localizer.settings.parts_learned), card


def _refiner(settings: SegmentSettings) -> Refiner:
    return Refiner(settings.widths)


def require_volume_search(localizer: Localizer) -> None:
    if localizer.evidence is None:
        raise InputError("this tumor model searches single slices; outlining needs one that finds 3D boxes")
