"""What a learner needs from a task."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from torch import Tensor

Observation = tuple[Tensor, ...]
"""A network's arguments, each with the batch first."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """`truncated` episodes ran out of time, so unlike `terminated` ones they still have a future."""

    states: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Environment(Protocol):
    """A batch of episodes as pure functions of small states, one array row each.

    Replay keeps the states, and rebuilds what the network sees only when it samples them.
    """

    @property
    def action_count(self) -> int: ...

    def start(self, count: int, rng: np.random.Generator) -> np.ndarray: ...

    def observe(self, states: np.ndarray) -> Observation: ...

    def step(self, states: np.ndarray, actions: np.ndarray) -> Outcome: ...


@runtime_checkable
class KnownRewards(Protocol):
    """An environment that can tell the reward of every action without taking it."""

    def all_rewards(self, states: np.ndarray) -> np.ndarray: ...


@runtime_checkable
class KnownPotential(Protocol):
    """An environment whose rewards are changes in a state's potential, which it can tell."""

    def potentials(self, states: np.ndarray) -> np.ndarray: ...
