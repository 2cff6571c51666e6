"""What a segmentation preset can set."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from brainrl.imaging.augment import Augmentation
from brainrl.presets import Settings
from brainrl.rl.optimizer import OptimizerName
from brainrl.rl.ppo import PPOSettings


class Chain(Settings):
    """The stages between a box and its mask.

    A sequence is denoised if its noise exceeds `denoise_above`, as a share of the brain's intensity spread.
    With `start = "wavelet"` no stage sees the evidence map. `mirrors` lists the flipped views, as axes,
    whose evidence is averaged with the plain view's.
    """

    denoise: bool = True
    denoise_above: NonNegativeFloat = 0.12
    start: Literal["evidence", "wavelet"] = "evidence"
    mirrors: list[list[Literal[0, 1, 2]]] = Field([[0]], max_length=7)
    steps: NonNegativeInt = 3
    smallest_island_mm3: NonNegativeInt = 30


class Starts(Settings):
    """How often training starts from each kind of mask, relative to the others."""

    evidence: NonNegativeFloat = 0.5
    painted: NonNegativeFloat = 0.1
    painted_without_evidence: NonNegativeFloat = 0.15
    wavelet: NonNegativeFloat = 0.25

    @model_validator(mode="after")
    def _some_start(self) -> Self:
        if not any(share for _, share in self):
            raise ValueError("at least one kind of start needs a share above 0")
        return self


class ImitationSettings(Settings):
    steps: NonNegativeInt = 4000
    learning_rate: PositiveFloat = 3e-3
    batch: PositiveInt = 3


class ReinforcementSettings(PPOSettings):
    """A voxel's reward follows at once from its own action, so the future counts for little."""

    steps: NonNegativeInt = 300
    learning_rate: PositiveFloat = 3e-4
    batch: PositiveInt = 6
    discount: float = Field(0.5, ge=0, le=1)
    trace_decay: float = Field(0.5, ge=0, le=1)
    epochs: PositiveInt = 1
    minibatches: PositiveInt = 2


class SegmentSettings(Settings):
    """The agent first imitates the reference's actions, and then learns from rewards with PPO."""

    chain: Chain = Chain()
    widths: list[PositiveInt] = Field([16, 32, 48, 64], min_length=2, max_length=4)
    patch_mm: int = Field(48, ge=16, multiple_of=16)
    episode_steps: PositiveInt = 3
    starts: Starts = Starts()
    augmentation: Augmentation = Augmentation()
    optimizer: OptimizerName = "muon"
    imitation: ImitationSettings = ImitationSettings()
    reinforcement: ReinforcementSettings = ReinforcementSettings()
