"""One run of a comparison of box agents: train a variant on its budget, and score it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from brainrl.devices import single_threaded
from brainrl.errors import InputError
from brainrl.evaluate.compare.budget import Budgeted
from brainrl.imaging.geometry import bounds_iou, center_distance
from brainrl.localize.agent import Agent, AgentSettings
from brainrl.localize.environment import BoxEnvironment, targets_of
from brainrl.localize.rewards import is_success
from brainrl.localize.views import SearchImage
from brainrl.progress import Progress
from brainrl.rl.dqn import DQNLearner
from brainrl.rl.ppo_learner import PPOLearner, PPOLearnerSettings
from brainrl.rl.training import CURVE_POINTS, Trainer, run_training, seeded

VALIDATION, TEST = "validation", "test"
_CURVE_STRIDE = 4

Scores = dict[str, list[Any]]
"""One value per episode, of `patient` and of each figure. None stands for an undefined one."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Fixed episodes that every variant plays. `baseline` holds the no-agent boxes, NaN where it has none."""

    images: Sequence[SearchImage]
    starts: np.ndarray
    patients: np.ndarray
    baseline: np.ndarray
    succeeds: Callable[[np.ndarray, np.ndarray], np.ndarray] = is_success

    def thinned(self, stride: int) -> "Trial":
        kept = slice(stride // 2, None, stride) if len(self.starts) > stride else slice(None)
        return replace(
            self, starts=self.starts[kept], patients=self.patients[kept], baseline=self.baseline[kept]
        )

    def played_by(self, agent: Agent) -> Scores:
        episodes = agent.search(self.images, self.starts)
        scores = self.scores(np.array([episode.box for episode in episodes]))
        return scores | {"steps": [len(episode.actions) for episode in episodes]}

    def scores(self, boxes: np.ndarray) -> Scores:
        targets = targets_of(self.starts)
        errors = center_distance(boxes, targets).round(3).tolist()
        return {
            "patient": np.unique(self.patients, return_inverse=True)[1].tolist(),  # Names stay off the disk.
            "success": self.succeeds(boxes, targets).astype(int).tolist(),
            "iou": np.nan_to_num(bounds_iou(boxes, targets)).round(4).tolist(),
            "center_error_mm": [None if np.isnan(error) else error for error in errors],
        }


@dataclass(frozen=True, eq=False)
class Ground:
    """What all runs share: a training environment for any agent's settings, and the trials by split."""

    environment: Callable[[AgentSettings], BoxEnvironment]
    trials: dict[str, Trial]

    def baseline(self) -> dict[str, Any]:
        return {"scores": {split: trial.scores(trial.baseline) for split, trial in self.trials.items()}}

    def run(
        self,
        settings: AgentSettings,
        ppo: PPOLearnerSettings | None,
        seed: int,
        cpu_s: float,
        progress: Progress,
    ) -> dict[str, Any]:
        self._check(settings)
        with seeded(seed):
            agent = Agent(settings)
        environment, followed = self.environment(settings), self.trials[VALIDATION].thinned(_CURVE_STRIDE)
        learner: Trainer = (
            PPOLearner(environment, agent.network, ppo)
            if ppo
            else DQNLearner(environment, agent.network, settings.dqn)
        )

        def validate() -> dict[str, float]:
            scores = followed.played_by(agent.eval())
            return {
                f"validation_{name}": float(np.mean(scores[name])) for name in ("success", "iou", "steps")
            }

        budgeted = Budgeted(learner, cpu_s)
        with single_threaded(), threadpool_limits(1):
            curve = run_training(
                budgeted, CURVE_POINTS, stage="Training", seed=seed, validate=validate, progress=progress
            )
            scores = {split: trial.played_by(agent.eval()) for split, trial in self.trials.items()}
        return {
            "scores": scores,
            "curve": curve,
            "cpu_s": round(budgeted.spent_s, 2),
            "updates": budgeted.updates,
            "parameters": sum(parameter.numel() for parameter in agent.parameters()),
        }

    def _check(self, settings: AgentSettings) -> None:
        trial, environment = self.trials[VALIDATION], settings.environment
        if environment.dimensions != (dimensions := trial.baseline.shape[-1]):
            raise InputError(
                f"these cases are searched in {dimensions} dimensions, and a variant in "
                f"{environment.dimensions}; give a --grid of variants that fit"
            )
        if environment.views.evidence and trial.images[0].evidence is None:
            raise InputError("this comparison has no evidence network, and a variant needs one")
