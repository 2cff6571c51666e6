"""PPO on the environments and networks that `DQNLearner` takes, so that either can train an agent."""

from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from brainrl.devices import fast_precision
from brainrl.rl import ppo
from brainrl.rl.environment import Environment, Observation
from brainrl.rl.heads import policy_of
from brainrl.rl.optimizer import Optimizer, OptimizerName, annealed
from brainrl.rl.training import NetworkTrainer


class PPOLearnerSettings(ppo.PPOSettings):
    """One update plays `episodes` parallel episodes for `horizon` steps, and then learns from those."""

    episodes: PositiveInt = 32
    horizon: PositiveInt = 16
    optimizer: OptimizerName = "adam"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: float = Field(0.0, ge=0)
    bfloat16: bool = False


class PPOLearner(NetworkTrainer):
    """A `Trainer` for `run_training`, on the CPU. An episode that runs out of time counts as ended."""

    def __init__(self, environment: Environment, network: nn.Module, settings: PPOLearnerSettings) -> None:
        self.environment, self.network, self.settings = environment, network, settings
        self.optimizer = Optimizer(network, settings.optimizer, settings.weight_decay)
        self.states = np.empty(0)

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        states = self.states if len(self.states) else self.environment.start(settings.episodes, rng)
        episodes = _Episodes(self.environment, states, rng)
        played = ppo.collect(self._policy, episodes, settings.horizon, settings).by_step()
        self.states = episodes.states
        rate = annealed(settings.learning_rate, step / steps)
        measured = ppo.improve(self._policy, self.optimizer, played, rate, settings, rng)
        return {"step_reward": played.rewards.mean().item(), **measured}

    def _policy(self, *observation: Tensor) -> tuple[Tensor, Tensor]:
        with fast_precision(observation[0].device, self.settings.bfloat16):
            outputs = self.network(*observation)
        return policy_of(outputs.float())

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"states": torch.from_numpy(self.states)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.states = state["states"].numpy().copy()


class _Episodes:
    """Keeps the states of an `Environment`, and starts each episode anew as it ends."""

    def __init__(self, environment: Environment, states: np.ndarray, rng: np.random.Generator) -> None:
        self.environment, self.states, self.rng = environment, states, rng

    def observe(self) -> Observation:
        return self.environment.observe(self.states)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        outcome = self.environment.step(self.states, actions.numpy())
        ended, self.states = outcome.terminated | outcome.truncated, outcome.states.copy()
        if ended.any():
            self.states[ended] = self.environment.start(int(ended.sum()), self.rng)
        return torch.from_numpy(outcome.rewards.astype(np.float32)), torch.from_numpy(ended)
