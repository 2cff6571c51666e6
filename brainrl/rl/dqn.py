"""Deep Q-learning for any `Environment`: vanilla or double here, dueling through the network's head."""

import copy
import math
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from brainrl.devices import device_of, fast_precision
from brainrl.presets import Settings
from brainrl.rl.environment import Environment, KnownPotential, KnownRewards
from brainrl.rl.heads import POTENTIAL, REWARD, q_values, shaped_values
from brainrl.rl.optimizer import Optimizer, OptimizerName, annealed
from brainrl.rl.replay import ReplayBuffer


class DQNSettings(Settings):
    """One update steps `episodes` parallel episodes once, then learns from `batch` replayed transitions."""

    episodes: PositiveInt = 16
    batch: PositiveInt = 64
    bootstrap_batch: PositiveInt | None = Field(None, description="Use only so many for the Bellman loss")
    replay: PositiveInt = 50_000
    discount: float = Field(0.99, ge=0, le=1)
    double: bool = True
    target_period: PositiveInt = 200
    epsilon_start: float = Field(1.0, ge=0, le=1)
    epsilon_end: float = Field(0.05, ge=0, le=1)
    epsilon_decay: float = Field(8.0, ge=0, description="How many e-foldings fit in the whole run")
    optimizer: OptimizerName = "adam"
    learning_rate: PositiveFloat = 1e-3
    anneal: bool = True
    weight_decay: float = Field(0.0, ge=0)
    loss: Literal["squared", "huber"] = "huber"
    huber_width: PositiveFloat = 1.0
    known_reward_weight: float = Field(0.0, ge=0, description="Weight of fitting every action's reward")
    bfloat16: bool = False

    def epsilon(self, fraction_done: float) -> float:
        remaining = math.exp(-self.epsilon_decay * fraction_done)
        return self.epsilon_end + (self.epsilon_start - self.epsilon_end) * remaining


class DQNLearner:
    """A `Trainer` for `run_training`. `network(*observation)` returns what `q_values` reads."""

    def __init__(self, environment: Environment, network: nn.Module, settings: DQNSettings) -> None:
        self.environment, self.network, self.settings = environment, network, settings
        self.target = copy.deepcopy(network).requires_grad_(False).eval()
        self.optimizer = Optimizer(network, settings.optimizer, settings.weight_decay)
        self.replay = ReplayBuffer(settings.replay)
        self.states = np.empty(0)
        self.returns = np.zeros(settings.episodes)
        self.lengths = np.zeros(settings.episodes)

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        settings, epsilon = self.settings, self.settings.epsilon(step / steps)
        measured = self._collect(epsilon, rng)
        loss = self._loss(self.replay.sample(settings.batch, rng))
        rate = annealed(settings.learning_rate, step / steps) if settings.anneal else settings.learning_rate
        self.optimizer.minimize(loss, rate)
        if (step + 1) % settings.target_period == 0:
            self.target.load_state_dict(self.network.state_dict())
        return {"loss": loss.item(), "epsilon": epsilon, **measured}

    def _outputs(self, network: nn.Module, states: np.ndarray) -> Tensor:
        return self._run(network, self.environment.observe(states))

    def _run(self, network: nn.Module, observation: tuple[Tensor, ...]) -> Tensor:
        device = device_of(network)
        with fast_precision(device, self.settings.bfloat16):
            outputs: Tensor = network(*(part.to(device) for part in observation))
        return outputs.float()

    @torch.no_grad()
    def _collect(self, epsilon: float, rng: np.random.Generator) -> dict[str, float]:
        count = self.settings.episodes
        if len(self.states) == 0:
            self.states = self.environment.start(count, rng)
        actions = q_values(self._outputs(self.network.eval(), self.states)).argmax(dim=1).cpu().numpy()
        explore = rng.random(count) < epsilon
        actions[explore] = rng.integers(self.environment.action_count, size=explore.sum())
        outcome = self.environment.step(self.states, actions)
        self.replay.add(
            states=self.states,
            actions=actions,
            rewards=outcome.rewards.astype(np.float32),
            next_states=outcome.states,
            terminated=outcome.terminated,
        )
        self.states = outcome.states.copy()
        self.returns += outcome.rewards
        self.lengths += 1
        ended = outcome.terminated | outcome.truncated
        if not ended.any():
            return {}
        measured = {"episode_reward": self.returns[ended].mean(), "episode_steps": self.lengths[ended].mean()}
        self.states[ended] = self.environment.start(int(ended.sum()), rng)
        self.returns[ended] = self.lengths[ended] = 0
        return measured

    def _loss(self, batch: dict[str, np.ndarray]) -> Tensor:
        environment, states = self.environment, batch["states"]
        bootstrapped = {name: column[: self.settings.bootstrap_batch] for name, column in batch.items()}
        targets = self.bellman_targets(bootstrapped)
        outputs = self._outputs(self.network.train(), states)
        taken = torch.from_numpy(bootstrapped["actions"]).to(outputs.device)[:, None]
        loss = self._error(shaped_values(outputs).gather(1, taken)[:, 0], targets)
        if self.settings.known_reward_weight and isinstance(environment, KnownRewards):
            predicted = outputs[..., REWARD] if outputs.ndim == 3 else outputs
            rewards = outputs.new_tensor(environment.all_rewards(states))
            loss = loss + self.settings.known_reward_weight * self._error(predicted, rewards)
        if outputs.ndim == 3 and isinstance(environment, KnownPotential):
            loss = loss + self._error(
                outputs[:, 0, POTENTIAL], outputs.new_tensor(environment.potentials(states))
            )
        return loss

    @torch.no_grad()
    def bellman_targets(self, batch: dict[str, np.ndarray]) -> Tensor:
        targets = torch.tensor(batch["rewards"], device=device_of(self.network))
        continues = ~batch["terminated"]
        if self.settings.discount and continues.any():
            observation = self.environment.observe(batch["next_states"][continues])
            values = shaped_values(self._run(self.target, observation))
            chooser = (
                q_values(self._run(self.network.eval(), observation)) if self.settings.double else values
            )
            best = values.gather(1, chooser.argmax(dim=1, keepdim=True))[:, 0]
            targets[torch.from_numpy(continues)] += self.settings.discount * best
        return targets

    def _error(self, predicted: Tensor, wanted: Tensor) -> Tensor:
        if self.settings.loss == "squared":
            return functional.mse_loss(predicted, wanted)
        return functional.smooth_l1_loss(predicted, wanted, beta=self.settings.huber_width)

    def state_dict(self) -> dict[str, Any]:
        running = {name: torch.from_numpy(getattr(self, name)) for name in ("states", "returns", "lengths")}
        return {name: part.state_dict() for name, part in self._parts().items()} | {"running": running}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        for name, values in state["running"].items():
            setattr(self, name, values.numpy().copy())

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network", "target", "optimizer", "replay")}
