"""What a segmentation preset can set."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from brainrl.imaging.synthetic.augment import Augmentation
from brainrl.presets import Settings
from brainrl.rl.optimizer import OptimizerName
from brainrl.rl.ppo import PPOSettings


class PipelineSettings(Settings):
    """The stages between a box and its mask.

    With `start = "wavelet"` no stage sees the evidence map. Otherwise `evidence_weights` says how much that
    map counts beside the agent's own view, for whole tumor, core and enhancing tumor.
    """

    denoise: bool = False
    start: Literal["evidence", "wavelet"] = "evidence"
    evidence_weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (1.0, 1.0, 0.6)
    steps: NonNegativeInt = 3
    smallest_island_mm3: NonNegativeInt = 30
    least_enhancing_mm3: NonNegativeInt = 750


class ImitationSettings(Settings):
    steps: NonNegativeInt = 5000
    learning_rate: PositiveFloat = 3e-3
    batch: PositiveInt = 3


class ReinforcementSettings(PPOSettings):
    """A voxel's reward follows at once from its own action, so the future counts for little."""

    steps: NonNegativeInt = 300
    learning_rate: PositiveFloat = 3e-4
    batch: PositiveInt = 6
    discount: float = Field(0.5, ge=0, le=1)
    trace_decay: float = Field(0.5, ge=0, le=1)
    entropy_weight: NonNegativeFloat = 0.05
    epochs: PositiveInt = 1
    minibatches: PositiveInt = 2


class SegmentSettings(Settings):
    """The agent first imitates the reference's actions, and then learns from rewards with PPO."""

    chain: PipelineSettings = PipelineSettings()
    widths: list[PositiveInt] = Field([16, 32, 48, 64], min_length=2, max_length=4)
    patch_mm: int = Field(48, ge=16, multiple_of=16)
    episode_steps: PositiveInt = 3
    wavelet_start_share: float = Field(0.5, ge=0, le=1)
    synthetic_lesion_share: float = Field(0.12, ge=0, le=1)
    augmentation: Augmentation = Augmentation()
    optimizer: OptimizerName = "muon"
    imitation: ImitationSettings = ImitationSettings()
    reinforcement: ReinforcementSettings = ReinforcementSettings()
