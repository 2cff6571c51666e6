"""Everything that a dementia preset can set."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from brainrl.presets import Settings


class DementiaSettings(Settings):
    """`roi` alone is ROI Net, `whole` alone is Global Net, and both together are Fusion Net.

    A `flattened` branch is the paper's. A `pooled` one is small, averages its maps, and reads only the
    hippocampus's tissue and the fluid around it.
    """

    dimensions: Literal[2, 3] = 2
    roi: Literal["flattened", "pooled", "none"] = "pooled"
    whole: Literal["flattened", "none"] = "none"
    crop_mm: tuple[PositiveInt, PositiveInt, PositiveInt] = (48, 56, 48)
    uses_age: bool = True
    min_age: NonNegativeFloat = Field(
        60, description="Younger controls would teach the model age, not disease"
    )
    epochs: PositiveInt = 30
    batch: PositiveInt = 32
    learning_rate: PositiveFloat = 0.04
    anneal: bool = True
    weight_decay: NonNegativeFloat = 0.05
    shift_mm: int = Field(2, ge=0, description="Crops move at random by up to this much")
    contrastive_weight: NonNegativeFloat = 2.0
    margin_weight: NonNegativeFloat = Field(1.0, description="Only with 1 are the answers probabilities")
    folds: int = Field(5, ge=2)
    repeats: PositiveInt = 5

    @property
    def is_2d(self) -> bool:
        return self.dimensions == 2

    @property
    def needs_age(self) -> bool:
        return self.uses_age or self.min_age > 0

    @model_validator(mode="after")
    def _reads_the_image(self) -> Self:
        if self.roi == self.whole == "none":
            raise ValueError("a network needs the roi branch, the whole one, or both")
        return self
