"""What a grade or survival preset can set."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from brainrl.measure.radiomics.settings import Parameters
from brainrl.papers.feature_selection import SelectionSettings
from brainrl.presets import Settings
from brainrl.rl.dqn import DQNSettings

Variant = Literal["dqn", "double", "dueling", "dueling_double", "dueling_double_attn", "duel_context_attn"]
Sequence = Literal["t1", "t1ce", "t2", "flair"]
Region = Literal["whole", "core", "enhancing"]


class LearnerSettings(DQNSettings):
    """The next patient does not depend on the answer, so by default nothing is discounted."""

    episodes: PositiveInt = 64
    batch: PositiveInt = 128
    discount: float = Field(default=0.0, ge=0, le=1)
    epsilon_start: float = Field(default=0.5, ge=0, le=1)
    epsilon_end: float = Field(default=0.01, ge=0, le=1)
    epsilon_factor: float = Field(default=0.995, gt=0, le=1, description="Per update; replaces epsilon_decay")
    learning_rate: PositiveFloat = 1.5e-3
    loss: Literal["squared", "huber"] = "squared"
    known_reward_weight: float = Field(default=4.0, ge=0)


class ClassifierAgentSettings(Settings):
    """The parameters of `DQNClassifier`, which explains them."""

    variant: Variant = "duel_context_attn"
    hidden: int = Field(default=32, ge=1, le=4096)
    bottleneck: int | None = Field(default=None, ge=1, le=4096)
    passes: PositiveInt = 50
    members: int = Field(default=5, ge=1, le=20)
    noise: NonNegativeFloat = 0.5
    balanced: bool = True
    learner: LearnerSettings = LearnerSettings()


class Recipe(Settings):
    """How a model's features are measured from images. Its card carries this.

    `brain` preparation is 100 times the z-score inside the brain, at 1 mm; `isotropic` is 1 mm alone.
    `sequence` and `region` are those of columns whose names do not say.
    """

    preparation: Literal["brain", "isotropic", "none"] = "none"
    parameters: Parameters = Parameters()
    sequence: Sequence | None = None
    region: Region = "whole"


class ClassifierSettings(Settings):
    """`portable` replaces the features by those of these families, which carry between scanners."""

    use_age: bool = False
    portable: tuple[Literal["intensity", "form", "size"], ...] = ()
    sequences: tuple[Sequence, ...] = Field(
        default=(), description="From images. Empty: those that every case has"
    )
    regions: tuple[Region, ...] = Field(default=("whole", "core", "enhancing"), min_length=1)
    folds: int = Field(default=5, ge=2)
    repeats: PositiveInt = 1
    augment: Literal["none", "minority", "all"] = "none"
    augment_copies: PositiveInt = 3
    sweep_sequences: bool = False
    selection: SelectionSettings = SelectionSettings()
    agent: ClassifierAgentSettings = ClassifierAgentSettings()
