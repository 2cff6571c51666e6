"""A comparison of box agents: its runs, and the figures that they add up to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from brainrl.evaluate.compare.agents import Ground
from brainrl.evaluate.compare.runs import ComparisonRun
from brainrl.evaluate.compare.summary import resampled_means, summarize
from brainrl.evaluate.compare.variants import BASELINE, Variant
from brainrl.localize.agent import AgentSettings
from brainrl.progress import Progress

# A ground takes minutes to prepare, so each process keeps its latest for the runs that follow.
_prepared: dict[str, Ground] = {}


def release_ground() -> None:
    _prepared.clear()


@dataclass(frozen=True, eq=False)
class AgentComparison:
    """`prepare` must be picklable, and give the same ground for the same `data_identity`."""

    variants: Mapping[str, Variant]
    agents: Mapping[str, AgentSettings]
    cpu_s: float
    baseline: str
    data_identity: str
    prepare: Callable[[Progress], Ground]

    def runs(self, seeds: int) -> list[ComparisonRun]:
        """Seed by seed, so that an interrupted comparison already covers every variant."""
        trained = [
            ComparisonRun(name, seed, self._spelled_out(name), partial(self._train, name, seed))
            for seed in range(seeds)
            for name in self.variants
        ]
        return [*trained, ComparisonRun(BASELINE, 0, BASELINE, self._without_agent)]

    def _spelled_out(self, name: str) -> str:
        """Settings left at their defaults are not named, so that a release which adds one repeats no run."""
        parts = filter(None, [self.agents[name], self.variants[name].ppo])
        return repr([self.cpu_s, *(part.model_dump_json(exclude_defaults=True) for part in parts)])

    def _ground(self, progress: Progress) -> Ground:
        if self.data_identity not in _prepared:
            release_ground()
            _prepared[self.data_identity] = self.prepare(progress)
        return _prepared[self.data_identity]

    def _train(self, name: str, seed: int, progress: Progress) -> dict[str, Any]:
        ground = self._ground(progress)
        return ground.run(self.agents[name], self.variants[name].ppo, seed, self.cpu_s, progress)

    def _without_agent(self, progress: Progress) -> dict[str, Any]:
        return self._ground(progress).baseline()

    def summarized(self, results: Mapping[str, Sequence[dict[str, Any]]]) -> dict[str, Any]:
        summary = {name: self._described(name, results[name]) for name in self.variants}
        summary[BASELINE] = {"about": self.baseline, "figures": {}}
        for split, scores in results[BASELINE][0]["scores"].items():
            resampled = {
                name: resampled_means([run["scores"][split] for run in results[name]]) for name in summary
            }
            reference, patients = next(iter(resampled.values())), len(set(scores["patient"]))
            for name, own in resampled.items():
                summary[name]["figures"][split] = summarize(own, reference, patients)
        return summary

    def _described(self, name: str, runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
        return {
            **self.variants[name].model_dump(mode="json", exclude_none=True),
            "sees_evidence": self.agents[name].environment.views.evidence,
            "parameters": runs[0]["parameters"],
            "cpu_s": [run["cpu_s"] for run in runs],
            "updates": int(np.mean([run["updates"] for run in runs])),
            "figures": {},
            "curves": [[point for point in run["curve"] if "validation_iou" in point] for run in runs],
        }
