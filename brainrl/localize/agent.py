"""A trained box agent, and the searches that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt
from torch import nn

from brainrl.devices import device_of, single_threaded
from brainrl.imaging.geometry import bounds_iou
from brainrl.localize.actions import STOP
from brainrl.localize.environment import SLICE, STEP, BoxEnvironment, EnvironmentSettings, boxes_of
from brainrl.localize.q_networks import NetworkSettings, box_network
from brainrl.localize.views import SearchImage
from brainrl.presets import Settings
from brainrl.rl.dqn import DQNSettings
from brainrl.rl.heads import q_values

_BATCH = 256


class StartShares(Settings):
    """How often a training episode starts from each kind of box."""

    whole_brain: float = Field(0.1, ge=0)
    candidate: float = Field(0.3, ge=0)
    displaced: float = Field(0.35, ge=0)
    point: float = Field(0.12, ge=0)
    background: float = Field(0.35, ge=0)
    anywhere: float = Field(0.0, ge=0)


class AgentSettings(Settings):
    """With `avoid_revisits`, a searching agent takes its best action among those that lead to a new box."""

    steps: int = Field(8000, ge=0)
    avoid_revisits: bool = True
    largest_target_first: bool = True
    small_lesion_share: float = Field(0.0, ge=0, le=1, description="Extra episodes on the smallest lesions")
    other_planes: bool = True
    box_mm: tuple[PositiveInt, ...] = Field((50, 50, 50), description="The size of a start `anywhere`")
    starts: StartShares = StartShares()
    environment: EnvironmentSettings = EnvironmentSettings()
    network: NetworkSettings = NetworkSettings()
    dqn: DQNSettings = DQNSettings()


@dataclass(frozen=True, eq=False)
class Episode:
    """One row per step: the state that the agent saw, the action that it took, and all its Q-values."""

    states: np.ndarray
    actions: np.ndarray
    q_values: np.ndarray

    @property
    def box(self) -> np.ndarray:
        return boxes_of(self.states)[-1]

    @property
    def slice_index(self) -> int:
        return int(self.states[0, SLICE])

    @property
    def stop_value(self) -> float:
        """With the potential reward, the IoU that the agent expects of its last box."""
        return float(self.q_values[-1, STOP])


class Agent(nn.Module):
    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = box_network(settings.network, settings.environment)

    def environment(self, images: Sequence[SearchImage]) -> BoxEnvironment:
        return BoxEnvironment(self.settings.environment, images)

    def search(
        self, images: Sequence[SearchImage], starts: np.ndarray, leashes: ArrayLike = 0.0
    ) -> list[Episode]:
        """Greedy episodes from the given states, stepped together. The last step is always stop.

        An episode's box keeps an IoU of at least its leash with its first box.
        """
        environment, limits = self.environment(images), np.broadcast_to(leashes, len(starts))
        batches = (slice(first, first + _BATCH) for first in range(0, len(starts), _BATCH))
        return [one for batch in batches for one in self._search(environment, starts[batch], limits[batch])]

    @torch.inference_mode()
    @single_threaded()
    def _search(self, environment: BoxEnvironment, states: np.ndarray, leashes: np.ndarray) -> list[Episode]:
        steps: list[list[tuple[np.ndarray, int, np.ndarray]]] = [[] for _ in states]
        running, visited = np.arange(len(states)), np.empty((len(states), 0), np.int64)
        device, first_boxes = device_of(self.network), boxes_of(states)
        while len(running):
            observation = (part.to(device) for part in environment.observe(states))
            values = q_values(self.network(*observation)).cpu().numpy()
            allowed = np.repeat(
                states[:, STEP, None] < environment.settings.max_steps - 1, values.shape[1], 1
            )
            outcomes = environment.outcomes(states)
            allowed &= bounds_iou(outcomes, first_boxes[running, None]) >= leashes[running, None]
            if self.settings.avoid_revisits:
                keys = _box_keys(outcomes)
                visited = np.hstack([visited, keys[:, STOP, None]])
                allowed &= (keys[:, :, None] != visited[:, None]).all(axis=-1)
            allowed[:, STOP] = True
            actions = np.where(allowed, values, -np.inf).argmax(axis=1)
            for episode, *step in zip(running, states, actions, values, strict=True):
                steps[episode].append(tuple(step))  # type: ignore[arg-type]
            going = actions != STOP
            states, running, visited = (
                environment.moved(states, actions)[going],
                running[going],
                visited[going],
            )
        return [Episode(*map(np.array, zip(*episode, strict=True))) for episode in steps]


def _box_keys(boxes: np.ndarray) -> np.ndarray:
    """One integer per box. Ten bits hold any edge, since images are at most 600 mm long."""
    edges = boxes.reshape(*boxes.shape[:-2], -1).astype(np.int64)
    return edges @ (1024 ** np.arange(edges.shape[-1], dtype=np.int64))
