"""Loading the refinement agent."""

from pathlib import Path

from brainrl.devices import device_of
from brainrl.errors import InputError
from brainrl.localize.localizer import Localizer
from brainrl.nets.loading import load_network
from brainrl.presets import load_preset
from brainrl.segment.agent import Refiner
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.settings import SegmentSettings
from brainrl.storage.models import ModelCard, model_folder

TASK = "segment"


def load_pipeline(
    model: Path | str | None, preset: str | Path | None, localizer: Localizer
) -> tuple[SegmentationPipeline, ModelCard]:
    """The model's agent on the localizer's device, in the preset's chain or else in the model's own."""
    require_volume_search(localizer)
    device = device_of(localizer).type
    agent, card = load_network(model_folder(TASK, model), TASK, SegmentSettings, _refiner, device)
    settings = (
        SegmentSettings.model_validate(card.settings)
        if preset is None
        else load_preset(TASK, preset, SegmentSettings)
    )
    return SegmentationPipeline(agent, settings.chain, localizer.settings.parts_learned), card


def _refiner(settings: SegmentSettings) -> Refiner:
    return Refiner(settings.widths)


def require_volume_search(localizer: Localizer) -> None:
    if localizer.evidence is None:
        raise InputError("this tumor model searches single slices; outlining needs one that finds 3D boxes")
