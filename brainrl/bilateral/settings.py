"""Everything that a bilateral target's preset can set."""

from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from brainrl.errors import InputError
from brainrl.imaging.synthetic.augment import Augmentation
from brainrl.localize.agent import AgentSettings
from brainrl.nets.evidence import EvidenceSettings
from brainrl.presets import Settings, load_preset, preset_names
from brainrl.segment.settings import SegmentSettings
from brainrl.targets.target import Target

KINDS = {True: "coronal slices", False: "volumes"}


class BilateralSettings(Settings):
    """A model reads volumes or coronal slices, as its agent has three dimensions or two."""

    agent: AgentSettings
    evidence: EvidenceSettings | None = None
    outlining: SegmentSettings | None = None
    field_mm: tuple[PositiveInt, PositiveInt, PositiveInt] | None = Field(
        None, description="Search only this much around the brain's center"
    )
    augmentation: Augmentation = Augmentation()
    practice_images: PositiveInt = 96

    @property
    def is_2d(self) -> bool:
        return self.agent.environment.dimensions == 2

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.evidence and (self.outlining or self.agent.environment.views.evidence):
            raise ValueError("outlining, and an agent that sees evidence, need the evidence network")
        return self


def preset_for(target: Target, preset: str | Path, is_2d: bool) -> BilateralSettings:
    """`default` stands for the target's preset `slice` or `volume`, if it has that."""
    of_kind = "slice" if is_2d else "volume"
    name = of_kind if preset == "default" and of_kind in preset_names(target.name) else preset
    settings = load_preset(target.name, name, BilateralSettings)
    if settings.is_2d != is_2d:
        raise InputError(
            f"the preset {preset} is for {KINDS[settings.is_2d]}, and these cases are {KINDS[is_2d]}"
        )
    return settings
