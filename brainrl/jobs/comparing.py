"""The job that compares variants of a method: equal budgets, several seeds, and confidence intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from brainrl.classify.results import CLASSES, Columns, TableSource
from brainrl.classify.settings import ClassifierSettings
from brainrl.errors import InputError
from brainrl.evaluate.compare import bilateral as hippocampus
from brainrl.evaluate.compare import classifiers, tumor
from brainrl.evaluate.compare.agents import TEST, VALIDATION
from brainrl.evaluate.compare.grid import AgentComparison, release_ground
from brainrl.evaluate.compare.runs import ComparisonRun, finish_runs
from brainrl.evaluate.compare.variants import VariantGrid
from brainrl.imaging.cases import Case, files_of, list_cases, split_by_patient
from brainrl.jobs.classifier_data import LabelledData
from brainrl.jobs.evaluation import Measured, run_evaluation
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.report.comparison import comparison_text, write_comparison_curves
from brainrl.results import RESULT_FORMAT
from brainrl.rl.training import checkpoint_folder
from brainrl.storage.files import Folder
from brainrl.storage.models import model_folder, read_card

DEFAULT_MINUTES = 3.0
SCOPE = (
    "For research only. Short, equal budgets rank the variants; they do not show what longer training gives."
)
_AGENT_TASKS: dict[str, ModuleType] = {"tumor": tumor, "hippocampus": hippocampus}


def compare(
    task: str,
    data: TableSource,
    out: Folder,
    *,
    seeds: int = 3,
    minutes: float | None = None,
    test: Folder | None = None,
    variants: Sequence[str] = (),
    grid: Path | str | None = None,
    model: Path | str | None = None,
    preset: str | Path | None = None,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    only: Sequence[str] = (),
    workers: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train and score variants, and write `metrics.json`, `report.md` and `curves.png` to `out`.

    Finished runs are kept in `out`. So the same call resumes, and one with more seeds or variants adds them.

    Args:
        task: `tumor` or `hippocampus`, whose box agents are compared; or `grade` or `survival`.
        data: Labelled cases, of which 15% of the patients validate. For a classifier, also a table.
        minutes: CPU minutes of training for each agent and seed, 3 by default.
        test: Further labelled cases, to report on.
        variants: Run only these, beside the first and the baseline.
        grid: A TOML file of your own variants.
        model: The tumor model whose evidence network the agents see.
        preset: The classifier's. `labels`, `columns` and `only` are as in `train_classifier`.
        workers: Local processes. Each holds all the images.
        scheduler: The address of a Dask cluster, to run there.
    """
    if task not in (*_AGENT_TASKS, *CLASSES):
        raise InputError(
            f"nothing to compare; choose one of {', '.join([*_AGENT_TASKS, *CLASSES])}", about=task
        )
    if seeds < 1 or not (minutes is None or 0 < minutes < math.inf):
        raise InputError("--seeds and --minutes must be above 0")
    for_agents = {"minutes": minutes, "test": test, "variant": variants, "grid": grid, "model": model}
    named_columns = columns not in (None, Columns())
    for_classifiers = {
        "preset": preset,
        "labels": labels is not None,
        "only": only,
        "*-column": named_columns,
    }
    for name in (
        name for name, value in (for_agents if task in CLASSES else for_classifiers).items() if value
    ):
        raise InputError(f"--{name} does not apply to {task}")
    job = _Job(
        task, Path(out), seeds, partial(finish_runs, workers=workers, scheduler=scheduler, progress=progress)
    )
    source = (
        LabelledData.load(task, data, labels, columns, only, False, progress) if task in CLASSES else None
    )

    def measure() -> Measured:
        if source:
            found = job.classifiers(source, load_preset(task, preset or "default", ClassifierSettings))
        else:
            chosen = load_preset("compare", grid or task, VariantGrid)
            found = job.agents(Path(data), test, chosen, variants, model, minutes or DEFAULT_MINUTES)  # type: ignore[arg-type]
        metrics = {"format": RESULT_FORMAT, "scope": SCOPE, "task": task, "seeds": seeds, **found}

        def write(folder: Path) -> None:
            (folder / "report.md").write_text(comparison_text(metrics) + "\n", encoding="utf-8")
            if not source:
                write_comparison_curves(metrics, folder / "curves.png")

        return metrics, write

    return run_evaluation(out, measure, source.inputs if source else ())


@dataclass(frozen=True)
class _Job:
    task: str
    out: Path
    seeds: int
    finish: Callable[[Sequence[ComparisonRun], Path], dict[str, list[dict[str, Any]]]]

    def classifiers(self, source: LabelledData, settings: ClassifierSettings) -> dict[str, Any]:
        comparison = classifiers.ClassifierComparison(source.for_training(settings, None, None), settings)
        folder = checkpoint_folder(self.out, [self.task, comparison.data_identity], [])
        results = self.finish(comparison.runs(self.seeds), folder)
        return {
            "protocol": classifiers.PROTOCOL,
            "variants": comparison.variants(results[classifiers.SPLIT]),
            "warnings": list(comparison.cohort.warnings),
        }

    def agents(
        self,
        data: Path,
        test: Folder | None,
        grid: VariantGrid,
        names: Sequence[str],
        model: Path | str | None,
        minutes: float,
    ) -> dict[str, Any]:
        subject, variants = _AGENT_TASKS[self.task], grid.chosen(names)
        agents = {name: one.applied_to(subject.agent_of(one.preset), name) for name, one in variants.items()}
        training, splits = _split(data, test)
        cases = [*training, *(case for part in splits.values() for case in part)]
        read, prepare = files_of(cases), subject.ground
        if self.task == "tumor":
            evidence = model_folder(self.task, model).absolute()
            read_card(evidence, self.task)
            read, prepare = [*read, *sorted(evidence.glob("*.*"))], partial(prepare, evidence)
        elif model:
            raise InputError(f"--model does not apply to {self.task}")
        folder = checkpoint_folder(self.out, [self.task, *(case.name for case in cases)], read)
        comparison = AgentComparison(
            variants, agents, 60 * minutes, subject.BASELINE, folder.name, partial(prepare, training, splits)
        )
        try:
            results = self.finish(comparison.runs(self.seeds), folder)
        finally:
            release_ground()
        return {
            "protocol": subject.PROTOCOL,
            "cpu_minutes": minutes,
            "training_patients": len({case.patient for case in training}),
            "variants": comparison.summarized(results),
            "warnings": [],
        }


def _split(data: Path, test: Folder | None) -> tuple[list[Case], dict[str, list[Case]]]:
    """Paths are absolute, since a cluster's workers have their own working folders."""
    cases, unseen = list_cases(data.absolute()), list_cases(Path(test).absolute()) if test else []
    for case in [*cases, *unseen]:
        case.reference()  # A missing reference should fail now, not after minutes.
    known = {case.patient for case in cases}
    for case in (case for case in unseen if case.patient in known):
        raise InputError(f"this test patient is also in {data}", about=case)
    training, validation = split_by_patient(cases)
    return training, {VALIDATION: validation} | ({TEST: unseen} if unseen else {})
