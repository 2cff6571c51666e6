"""Loading the refinement agent."""

from pathlib import Path
from typing import Any

from brainrl.devices import device_of
from brainrl.errors import InputError
from brainrl.localize.localizer import Localizer
from brainrl.nets.loading import load_network
from brainrl.presets import load_preset
from brainrl.segment.agent import Refiner
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.settings import PipelineSettings, SegmentSettings
from brainrl.storage.models import model_folder


def load_pipeline(
    model: Path | str | None, preset: str | Path | None, localizer: Localizer
) -> tuple[SegmentationPipeline, dict[str, Any]]:
    """The model's agent on the localizer's device, in the preset's pipeline or else in the model's own.

    Also returns what the agent adds to a result's `models`.
    """
    require_volume_search(localizer)
    target, device = localizer.target, device_of(localizer).type
    if not (task := target.refiner):
        return SegmentationPipeline(target, None, PipelineSettings(steps=0)), {}
    agent, card = load_network(model_folder(task, model), task, SegmentSettings, _refiner, device)
    settings = (
        SegmentSettings.model_validate(card.settings)
        if preset is None
        else load_preset(task, preset, SegmentSettings)
    )
    pipeline = SegmentationPipeline(target, agent, settings.chain, localizer.settings.parts_learned)
    return pipeline, {"refiner": card.summary}


def _refiner(settings: SegmentSettings) -> Refiner:
    return Refiner(settings.widths)


def require_volume_search(localizer: Localizer) -> None:
    if localizer.evidence is None:
        raise InputError(
            f"this {localizer.target.name} model searches single slices; "
            "outlining needs one that finds 3D boxes"
        )
