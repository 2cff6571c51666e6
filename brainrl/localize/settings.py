"""Everything that a tumor preset can set."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from brainrl.imaging.synthetic.augment import Augmentation
from brainrl.localize.agent import AgentSettings
from brainrl.nets.evidence import EvidenceSettings
from brainrl.presets import Settings


class LocalizerSettings(Settings):
    """A localizer has a slice agent. With an evidence network and a volume agent, it searches whole scans."""

    evidence: EvidenceSettings | None = None
    volume_agent: AgentSettings | None = None
    slice_agent: AgentSettings
    confidence: Literal["calibrated", "softmax"] = "calibrated"
    augmentation: Augmentation = Augmentation()
    drop_sequences: bool = True
    synthetic_lesions: int = Field(8, ge=0, description="The most that one practice image gets")
    practice_images: PositiveInt = 96
    plain_images: int = Field(
        84, ge=0, description="More practice, with every sequence and little else changed"
    )
    trusted_iou: float = Field(0.6, ge=0, le=1, description="See `training_environment`")
    calibration_images: PositiveInt = 88
    parts_learned: bool = Field(
        True, description="Set by training: whether masks taught core and enhancement"
    )

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        agents = {2: self.slice_agent, 3: self.volume_agent}
        for dimensions, agent in agents.items():
            if agent and agent.environment.dimensions != dimensions:
                raise ValueError("the slice agent needs 2 dimensions, and the volume agent 3")
            if agent and agent.environment.views.evidence and not self.evidence:
                raise ValueError("an agent that sees evidence needs the evidence network")
        if len({bool(self.evidence), bool(self.volume_agent), self.confidence == "calibrated"}) > 1:
            raise ValueError("the evidence network, the volume agent and calibrated confidence go together")
        return self

    def slowed(self, factor: float) -> Self:
        """The same settings with every learning rate multiplied by `factor`."""
        values = self.model_dump()
        agents = [values[name]["dqn"] for name in ("volume_agent", "slice_agent") if values[name]]
        for learner in filter(None, [values["evidence"], *agents]):
            learner["learning_rate"] *= factor
        return self.model_validate(values)
