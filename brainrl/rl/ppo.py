"""Proximal policy optimization (Schulman 2017) for discrete actions.

A policy maps observations to logits [batch, action, ...] and values [batch, ...]. Each entry of the trailing
axes is an agent with its own action, reward and value; with no trailing axes there is one agent per state.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from brainrl.presets import Settings
from brainrl.rl.optimizer import Optimizer

Policy = Callable[..., tuple[Tensor, Tensor]]
FORBIDDEN = -1e4
"""The logit of an action that cannot be taken. Minus infinity would make the entropy NaN."""


class PPOSettings(Settings):
    discount: float = Field(0.99, ge=0, le=1)
    trace_decay: float = Field(0.95, ge=0, le=1)
    clip: PositiveFloat = 0.2
    value_weight: float = Field(0.5, ge=0)
    entropy_weight: float = Field(0.01, ge=0)
    epochs: PositiveInt = 4
    minibatches: PositiveInt = 4
    max_gradient_norm: PositiveFloat = 0.5


class RolloutEnvironment(Protocol):
    """A batch of episodes."""

    def observe(self) -> tuple[Tensor, ...]:
        """The policy's arguments. They are kept, so a step must not change them in place."""

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Rewards shaped like `actions`, and for each episode whether it ended and was started anew."""


@dataclass(frozen=True, eq=False)
class Experience:
    """Minibatches are drawn along the first axis of every tensor."""

    observations: tuple[Tensor, ...]
    actions: Tensor
    log_probabilities: Tensor
    rewards: Tensor
    advantages: Tensor
    returns: Tensor

    def by_step(self) -> "Experience":
        """From [episode, step, ...] to one row per step, for a policy that reads one state at a time."""
        rest = (self.actions, self.log_probabilities, self.rewards, self.advantages, self.returns)
        return Experience(
            tuple(one.flatten(0, 1) for one in self.observations), *(one.flatten(0, 1) for one in rest)
        )


@torch.no_grad()
def collect(policy: Policy, environment: RolloutEnvironment, steps: int, settings: PPOSettings) -> Experience:
    """Act for `steps` steps. Every tensor of the result is [episode, step, ...]."""
    observations, rows = [], []
    for _ in range(steps):
        observations.append(environment.observe())
        logits, value = policy(*observations[-1])
        action, log_probability = sample(logits)
        rows.append((action, log_probability, value, *environment.step(action)))
    actions, log_probabilities, values, rewards, ended = (
        torch.stack(one, 1) for one in zip(*rows, strict=True)
    )
    beyond = torch.zeros_like(value) if ended[:, -1].all() else policy(*environment.observe())[1]
    advantages = estimate_advantages(rewards, values, beyond, ended, settings)
    stacked = tuple(torch.stack(one, 1) for one in zip(*observations, strict=True))
    return Experience(stacked, actions, log_probabilities, rewards, advantages, advantages + values)


def sample(logits: Tensor) -> tuple[Tensor, Tensor]:
    """An action for every agent, and its log-probability."""
    log_probabilities = logits.log_softmax(dim=1)
    cumulative = log_probabilities.exp().cumsum(dim=1)
    # Scaling by the total keeps rounding from ever choosing a forbidden last action.
    draw = torch.rand_like(logits[:, :1]) * cumulative[:, -1:]
    actions = (cumulative[:, :-1] <= draw).sum(dim=1, keepdim=True)
    return actions[:, 0], log_probabilities.gather(1, actions)[:, 0]


def estimate_advantages(
    rewards: Tensor, values: Tensor, beyond: Tensor, ended: Tensor, settings: PPOSettings
) -> Tensor:
    """Generalized advantage estimation. `beyond` is the value of the state after the last step."""
    carried = settings.discount * (~ended).reshape(*ended.shape, *[1] * (rewards.ndim - 2))
    advantages, later = torch.empty_like(values), torch.zeros_like(beyond)
    for step in reversed(range(rewards.shape[1])):
        later = (
            rewards[:, step] + carried[:, step] * (beyond + settings.trace_decay * later) - values[:, step]
        )
        advantages[:, step], beyond = later, values[:, step]
    return advantages


def improve(
    policy: Policy,
    optimizer: Optimizer,
    experience: Experience,
    learning_rate: float,
    settings: PPOSettings,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Minimize the clipped policy loss and the value loss, less the entropy. Return their means."""
    advantages = experience.advantages - experience.advantages.mean()
    advantages = advantages / (advantages.square().mean().sqrt() + 1e-8)
    count, measured = len(advantages), defaultdict(list)
    for _ in range(settings.epochs):
        for chosen in np.array_split(rng.permutation(count), min(settings.minibatches, count)):
            rows = torch.from_numpy(chosen)
            logits, values = policy(*(one[rows] for one in experience.observations))
            log_probabilities = logits.log_softmax(dim=1)
            taken = log_probabilities.gather(1, experience.actions[rows].unsqueeze(1))[:, 0]
            ratio, advantage = (taken - experience.log_probabilities[rows]).exp(), advantages[rows]
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            terms = {
                "policy_loss": -torch.minimum(ratio * advantage, clipped * advantage).mean(),
                "value_loss": (values - experience.returns[rows]).square().mean(),
                "entropy": -(log_probabilities.exp() * log_probabilities).sum() / taken.numel(),
            }
            loss = terms["policy_loss"] + settings.value_weight * terms["value_loss"]
            loss = loss - settings.entropy_weight * terms["entropy"]
            optimizer.minimize(loss, learning_rate, settings.max_gradient_norm)
            for name, term in {**terms, "clipped_share": (ratio != clipped).float().mean()}.items():
                measured[name].append(term.item())
    return {name: float(np.mean(series)) for name, series in measured.items()}
