"""The box environment behind Gymnasium's interface, for agents from other libraries."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from brainrl.localize.environment import BoxEnvironment, boxes_of
from brainrl.localize.views import view_axes

_VALUE_LIMIT = 10.0


class GymBoxEnv(gymnasium.Env):
    """One episode at a time. `info` holds the box's voxel bounds and its IoU with the target."""

    def __init__(self, environment: BoxEnvironment) -> None:
        self.environment, settings = environment, environment.settings
        views = settings.views
        shapes = {
            "views": (len(view_axes(settings.dimensions)), views.channels, views.pixels, views.pixels),
            "context": (settings.context_size,),
        }
        self.action_space = spaces.Discrete(environment.action_count)
        self.observation_space = spaces.Dict(
            {name: spaces.Box(-_VALUE_LIMIT, _VALUE_LIMIT, shape) for name, shape in shapes.items()}
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        self._states = self.environment.start(1, self.np_random)
        return self._observation(), self._info()

    def step(self, action: int) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        outcome = self.environment.step(self._states, np.array([action]))
        self._states = outcome.states
        ended = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        return self._observation(), float(outcome.rewards[0]), *ended, self._info()

    def _observation(self) -> dict[str, np.ndarray]:
        views, context = self.environment.observe(self._states)
        return {"views": views[0].numpy(), "context": context[0].numpy()}

    def _info(self) -> dict[str, Any]:
        return {
            "bounds": boxes_of(self._states)[0].copy(),
            "iou": float(self.environment.potentials(self._states)[0]),
        }
