"""The box environment, in 2D and 3D."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveInt

from brainrl.imaging.geometry import bounds_iou, bounds_size
from brainrl.localize.actions import STOP, ActionSet, ActionSettings
from brainrl.localize.rewards import RewardSettings, action_rewards
from brainrl.localize.views import SearchImage, ViewSettings, render_views
from brainrl.presets import Settings
from brainrl.rl.environment import Observation, Outcome

# A state is one row of integers: these columns, then the box's bounds, then the target's.
IMAGE, SLICE, STEP, PREVIOUS_ACTION, _BOUNDS = range(5)

StartSampler = Callable[[int, np.random.Generator], np.ndarray]


class EnvironmentSettings(Settings):
    """`geometry` shows the agent its box's place and size; `history`, its progress and previous action.

    With `ending = "idle"`, stop leaves the box where it is, and a training episode runs to `max_steps`.
    """

    dimensions: Literal[2, 3] = 3
    max_steps: PositiveInt = 40
    ending: Literal["stop", "idle"] = "stop"
    geometry: bool = True
    history: bool = False
    views: ViewSettings = ViewSettings()
    actions: ActionSettings = ActionSettings()
    reward: RewardSettings = RewardSettings()

    @property
    def action_set(self) -> ActionSet:
        return ActionSet(self.actions, self.dimensions)

    @property
    def context_size(self) -> int:
        return 2 * self.dimensions * self.geometry + (1 + len(self.action_set)) * self.history


def initial_states(
    boxes: np.ndarray,
    image: np.ndarray | int = 0,
    slices: np.ndarray | int = 0,
    targets: np.ndarray | None = None,
) -> np.ndarray:
    """States at step 0 for [episode, 2, dimensions] boxes. Only rewards read the targets."""
    states = np.zeros((len(boxes), _BOUNDS + 4 * boxes.shape[-1]), np.int32)
    states[:, IMAGE], states[:, SLICE] = image, slices
    boxes_of(states)[:] = boxes
    targets_of(states)[:] = 0 if targets is None else targets
    return states


def _bounds(states: np.ndarray) -> np.ndarray:
    return states[:, _BOUNDS:].reshape(len(states), 2, 2, (states.shape[1] - _BOUNDS) // 4)


def boxes_of(states: np.ndarray) -> np.ndarray:
    return _bounds(states)[:, 0]


def targets_of(states: np.ndarray) -> np.ndarray:
    return _bounds(states)[:, 1]


class BoxEnvironment:
    """Boxes lie on voxel edges. A 2D box stays on one slice of its image's third axis."""

    def __init__(
        self,
        settings: EnvironmentSettings,
        images: Sequence[SearchImage],
        sampler: StartSampler | None = None,
    ) -> None:
        self.settings, self.images, self.sampler = settings, images, sampler
        self.actions = settings.action_set
        self._shapes = np.array([image.brain.shape[: settings.dimensions] for image in images])

    @property
    def action_count(self) -> int:
        return len(self.actions)

    def start(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.sampler is None:
            raise ValueError("an environment without a sampler takes its states from `initial_states`")
        return self.sampler(count, rng)

    def observe(self, states: np.ndarray) -> Observation:
        boxes, shapes = boxes_of(states), self._shapes[states[:, IMAGE]]
        views = [
            render_views(self.images[state[IMAGE]], box, int(state[SLICE]), self.settings.views)
            for state, box in zip(states, boxes, strict=True)
        ]
        context = [np.empty((len(states), 0))]
        if self.settings.geometry:
            context += [boxes.mean(axis=1) / shapes - 0.5, np.log(bounds_size(boxes) / 30)]
        if self.settings.history:
            previous = np.eye(self.action_count)[states[:, PREVIOUS_ACTION]]
            context += [states[:, STEP, None] / self.settings.max_steps, previous]
        return torch.from_numpy(np.stack(views)).movedim(-1, 2), torch.from_numpy(
            np.hstack(context).astype(np.float32)
        )

    def outcomes(self, states: np.ndarray) -> np.ndarray:
        """[episode, action, 2, dimensions]: where each action would put each box."""
        return self.actions.outcomes(boxes_of(states), self._shapes[states[:, IMAGE]])

    def all_rewards(self, states: np.ndarray) -> np.ndarray:
        shapes = self._shapes[states[:, IMAGE]]
        return action_rewards(self.settings.reward, self.outcomes(states), targets_of(states), shapes)

    def potentials(self, states: np.ndarray) -> np.ndarray:
        return bounds_iou(boxes_of(states), targets_of(states))

    def moved(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        after = states.copy()
        boxes_of(after)[:] = self.outcomes(states)[np.arange(len(states)), actions]
        after[:, STEP] += 1
        after[:, PREVIOUS_ACTION] = actions
        return after

    def step(self, states: np.ndarray, actions: np.ndarray) -> Outcome:
        after, stopped = self.moved(states, actions), (actions == STOP) & (self.settings.ending == "stop")
        rewards = self.all_rewards(states)[np.arange(len(states)), actions]
        return Outcome(after, rewards, stopped, ~stopped & (after[:, STEP] >= self.settings.max_steps))
