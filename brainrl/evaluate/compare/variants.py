"""The box agents that a comparison trains. Each is a preset's agent with a few settings changed."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field, ValidationError

from brainrl.errors import InputError
from brainrl.localize.agent import AgentSettings
from brainrl.presets import Settings
from brainrl.rl.ppo_learner import PPOLearnerSettings

BASELINE = "no-agent"


class AgentVariant(Settings):
    """`changes` are keys of the preset's agent. With `ppo`, that learner replaces the DQN."""

    about: str = ""
    group: str = "Variants"
    preset: str = "default"
    changes: dict[str, Any] = Field(default_factory=dict)
    ppo: PPOLearnerSettings | None = None

    def applied_to(self, agent: AgentSettings, name: str) -> AgentSettings:
        try:
            changed = type(agent).model_validate(_merged(agent.model_dump(), self.changes))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"variant {name}: changes.{key}: {first['msg']}") from error
        if changed.network.kind == "faces" and not changed.environment.views.evidence:
            raise InputError(f"variant {name}: the faces network needs evidence; choose another network.kind")
        return changed


class VariantGrid(Settings):
    """The others are compared with the first variant.

    For a bilateral target, the two presets say how the images are prepared.
    """

    variants: dict[str, AgentVariant] = Field(min_length=1)
    slice_preset: str = "default"
    volume_preset: str = "default"

    def chosen(self, names: Sequence[str]) -> dict[str, AgentVariant]:
        """The first variant and those named; all if none is."""
        if BASELINE in self.variants:
            raise InputError(f"variant {BASELINE}: this name is the baseline's; choose another")
        for name in (name for name in names if name not in (*self.variants, BASELINE)):
            raise InputError(f"--variant {name}: choose among {', '.join(self.variants)}")
        kept = {next(iter(self.variants)), *(names or self.variants)}
        return {name: variant for name, variant in self.variants.items() if name in kept}


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for key, value in changes.items():
        is_table = isinstance(value, dict) and isinstance(values.get(key), dict)
        merged[key] = _merged(values[key], value) if is_table else value
    return merged
