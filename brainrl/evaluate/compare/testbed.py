"""What the box agents of a comparison share, and one run: train a variant on its budget, and score it."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from brainrl.devices import single_threaded
from brainrl.errors import InputError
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
_UNKNOWN_LENGTH = 1_000_000

EpisodeScores = dict[str, list[Any]]
"""One value per episode, of `patient` and of each figure. None stands for an undefined one."""


@dataclass(frozen=True, eq=False)
class FixedEpisodes:
    """Every variant plays these. `baseline` holds the no-agent boxes, NaN where it has none."""

    images: Sequence[SearchImage]
    starts: np.ndarray
    patients: np.ndarray
    baseline: np.ndarray
    succeeds: Callable[[np.ndarray, np.ndarray], np.ndarray] = is_success

    def thinned(self, stride: int) -> "FixedEpisodes":
        kept = slice(stride // 2, None, stride) if len(self.starts) > stride else slice(None)
        return replace(
            self, starts=self.starts[kept], patients=self.patients[kept], baseline=self.baseline[kept]
        )

    def played_by(self, agent: Agent) -> EpisodeScores:
        episodes = agent.search(self.images, self.starts)
        scores = self.scores(np.array([episode.box for episode in episodes]))
        return scores | {"steps": [len(episode.actions) for episode in episodes]}

    def scores(self, boxes: np.ndarray) -> EpisodeScores:
        targets = targets_of(self.starts)
        errors = center_distance(boxes, targets).round(3).tolist()
        return {
            "patient": np.unique(self.patients, return_inverse=True)[1].tolist(),  # Names stay off the disk.
            "success": self.succeeds(boxes, targets).astype(int).tolist(),
            "iou": np.nan_to_num(bounds_iou(boxes, targets)).round(4).tolist(),
            "center_error_mm": [None if np.isnan(error) else error for error in errors],
        }


@dataclass(frozen=True, eq=False)
class Testbed:
    """What all runs share: a training environment for any agent's settings, and the episodes by split."""

    environment: Callable[[AgentSettings], BoxEnvironment]
    episodes: dict[str, FixedEpisodes]

    def without_agent(self) -> dict[str, Any]:
        return {"scores": {split: part.scores(part.baseline) for split, part in self.episodes.items()}}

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
        environment, followed = self.environment(settings), self.episodes[VALIDATION].thinned(_CURVE_STRIDE)
        parts = environment, agent.network
        budgeted = Budgeted(PPOLearner(*parts, ppo) if ppo else DQNLearner(*parts, settings.dqn), cpu_s)

        def validate() -> dict[str, float]:
            scores = followed.played_by(agent.eval())
            return {f"validation_{one}": float(np.mean(scores[one])) for one in ("success", "iou", "steps")}

        with single_threaded(), threadpool_limits(1):
            curve = run_training(
                budgeted, CURVE_POINTS, stage="Training", seed=seed, validate=validate, progress=progress
            )
            scores = {split: part.played_by(agent.eval()) for split, part in self.episodes.items()}
        return {
            "scores": scores,
            "curve": curve,
            "cpu_s": round(budgeted.spent_s, 2),
            "updates": budgeted.updates,
            "parameters": sum(parameter.numel() for parameter in agent.parameters()),
        }

    def _check(self, settings: AgentSettings) -> None:
        part, environment = self.episodes[VALIDATION], settings.environment
        if environment.dimensions != (dimensions := part.baseline.shape[-1]):
            raise InputError(
                f"these cases are searched in {dimensions} dimensions, and a variant in "
                f"{environment.dimensions}; give a --grid of variants that fit"
            )
        if environment.views.evidence and part.images[0].evidence is None:
            raise InputError("this comparison has no evidence network, and a variant needs one")


class Budgeted:
    """A `Trainer` whose steps are equal shares of `cpu_s`. Only `trainer`'s updates are charged.

    It counts this thread's time, which other work on the machine does not add to. So run it on one thread.
    """

    def __init__(self, trainer: Trainer, cpu_s: float) -> None:
        self.trainer, self.cpu_s = trainer, cpu_s
        self.spent_s, self.updates = 0.0, 0

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        measured = defaultdict(list)
        while self.spent_s < self.cpu_s * (step + 1) / steps:
            # Schedules follow updates done over updates in all, which this makes the share of time spent.
            affordable = self.updates * self.cpu_s / self.spent_s if self.spent_s else _UNKNOWN_LENGTH
            started = time.thread_time()
            for name, value in self.trainer.update(self.updates, int(affordable) + 1, rng).items():
                measured[name].append(value)
            self.spent_s += time.thread_time() - started
            self.updates += 1
        return {name: float(np.mean(values)) for name, values in measured.items()} | {"cpu_s": self.spent_s}

    def state_dict(self) -> dict[str, Any]:
        return {"trainer": self.trainer.state_dict(), "spent_s": self.spent_s, "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.trainer.load_state_dict(state["trainer"])
        self.spent_s, self.updates = state["spent_s"], state["updates"]
