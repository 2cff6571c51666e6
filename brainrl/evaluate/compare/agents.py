"""A comparison of a target's box agents: its runs, and the figures that they add up to."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.evaluate.compare import bilateral, lesions
from brainrl.evaluate.compare.runs import ComparisonRun, Finisher
from brainrl.evaluate.compare.summary import resampled_means, summarize
from brainrl.evaluate.compare.testbed import TEST, VALIDATION, Testbed
from brainrl.evaluate.compare.variants import BASELINE, AgentVariant, VariantGrid
from brainrl.imaging.cases import Case, files_of, labelled_cases, split_by_patient
from brainrl.presets import load_preset, preset_names
from brainrl.progress import Progress
from brainrl.rl.training import checkpoint_folder
from brainrl.storage.files import Folder
from brainrl.storage.models import model_folder, read_card
from brainrl.targets.target import Target

# A testbed takes minutes to prepare, so each process keeps its latest for the runs that follow.
_prepared: dict[str, Testbed] = {}


class AgentComparison:
    """Checks the cases and the variants at once. It is sent to the workers, which prepare the images."""

    def __init__(
        self,
        target: Target,
        data: Path,
        test: Folder | None,
        grid: Path | str | None,
        names: Sequence[str],
        model: Path | str | None,
        minutes: float,
    ) -> None:
        shipped = VariantGrid(variants={"default": AgentVariant()})
        if target.name in preset_names("compare"):
            shipped = load_preset("compare", target.name, VariantGrid)
        own = load_preset("compare", grid, VariantGrid) if grid else shipped
        self.variants, self.minutes, kind = (
            own.chosen(names),
            minutes,
            bilateral if target.bilateral else lesions,
        )
        self.protocol, self.baseline = kind.PROTOCOL.format(name=target.name), kind.BASELINE
        self.training, splits = _split(data, test)
        self.agents = {
            name: one.applied_to(kind.agent_of(target, one.preset, self.training), name)
            for name, one in self.variants.items()
        }
        cases = [*self.training, *(case for part in splits.values() for case in part)]
        self.identity, self.files = [target.name, *(case.name for case in cases)], files_of(cases)
        if target.bilateral:
            presets = own.model_dump(exclude={"variants"}, exclude_unset=True)
            self.identity += [f"{key} {one}" for key, one in presets.items() if one != getattr(shipped, key)]
            self.prepare = partial(
                bilateral.testbed, target, shipped.model_copy(update=presets), self.training, splits
            )
        else:
            evidence = model_folder(target.name, model).absolute()
            read_card(evidence, target.name)
            self.files += sorted(evidence.glob("*.*"))
            self.prepare = partial(lesions.testbed, target, evidence, self.training, splits)

    def run(self, seeds: int, out: Path, finish: Finisher) -> dict[str, Any]:
        """Seed by seed, so that an interrupted comparison already covers every variant."""
        folder = checkpoint_folder(out, self.identity, self.files)
        runs = [
            ComparisonRun(name, seed, self._spelled_out(name), partial(self._work, folder.name, name, seed))
            for seed, name in [*product(range(seeds), self.variants), (0, BASELINE)]
        ]
        try:
            results = finish(runs, folder)
        finally:
            _prepared.clear()
        return {
            "protocol": self.protocol,
            "cpu_minutes": self.minutes,
            "training_patients": len({case.patient for case in self.training}),
            "variants": self._summarized(results),
            "warnings": [],
        }

    def _spelled_out(self, name: str) -> str:
        """Settings left at their defaults are not named, so that a release which adds one repeats no run."""
        if name == BASELINE:
            return name
        parts = filter(None, [self.agents[name], self.variants[name].ppo])
        return repr([60 * self.minutes, *(part.model_dump_json(exclude_defaults=True) for part in parts)])

    def _work(self, data_key: str, name: str, seed: int, progress: Progress) -> dict[str, Any]:
        if data_key not in _prepared:
            _prepared.clear()
            _prepared[data_key] = self.prepare(progress)
        if name == BASELINE:
            return _prepared[data_key].without_agent()
        return _prepared[data_key].run(
            self.agents[name], self.variants[name].ppo, seed, 60 * self.minutes, progress
        )

    def _summarized(self, results: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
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


def _split(data: Path, test: Folder | None) -> tuple[list[Case], dict[str, list[Case]]]:
    """Paths are absolute, since a cluster's workers have their own working folders."""
    cases, unseen = labelled_cases(data.absolute()), labelled_cases(Path(test).absolute()) if test else []
    known = {case.patient for case in cases}
    for case in (case for case in unseen if case.patient in known):
        raise InputError(f"this test patient is also in {data}", about=case)
    training, validation = split_by_patient(cases)
    return training, {VALIDATION: validation} | ({TEST: unseen} if unseen else {})
