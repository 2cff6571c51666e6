"""The job that compares variants of a method: equal budgets, several seeds, and confidence intervals."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from brainrl.classify.labelled_data import read_records, training_cohort
from brainrl.classify.results import CLASSES, Columns
from brainrl.classify.settings import ClassifierSettings
from brainrl.errors import InputError
from brainrl.evaluate.compare.agents import AgentComparison
from brainrl.evaluate.compare.classifiers import compare_classifiers
from brainrl.evaluate.compare.runs import finish_runs
from brainrl.jobs.classifying import case_outliner
from brainrl.jobs.evaluation import Measured, run_evaluation
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.report.comparison import comparison_text, write_comparison_curves
from brainrl.results import RESULT_FORMAT
from brainrl.storage.files import Folder
from brainrl.storage.tables import TableSource
from brainrl.targets import all_targets

DEFAULT_MINUTES = 3.0
SCOPE = (
    "For research only. Short, equal budgets rank the variants; they do not show what longer training gives."
)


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
        task: A target, such as `tumor`, whose box agents are compared; or `grade` or `survival`.
        data: Labelled cases, of which 15% of the patients validate. For a classifier, also a table.
        minutes: CPU minutes of training for each agent and seed, 3 by default.
        test: Further labelled cases, to report on.
        variants: Run only these, beside the first and the baseline.
        grid: A TOML file of your own variants.
        model: For lesions, the model whose evidence network the agents see.
        preset: The classifier's. `labels`, `columns` and `only` are as in `train_classifier`.
        workers: Local processes. Each holds all the images.
        scheduler: The address of a Dask cluster, to run there.
    """
    if task not in (tasks := [*all_targets(), *CLASSES]):
        raise InputError(f"nothing to compare; choose one of {', '.join(tasks)}", about=task)
    if seeds < 1 or not (minutes is None or 0 < minutes < math.inf):
        raise InputError("--seeds and --minutes must be above 0")
    unused: dict[str, Any] = {
        "minutes": minutes,
        "test": test,
        "variant": variants,
        "grid": grid,
        "model": model,
    }
    if target := all_targets().get(task):
        unused = {"preset": preset, "labels": labels is not None, "only": only}
        unused |= {"*-column": columns not in (None, Columns()), "model": target.bilateral and model}
    for name in (name for name, value in unused.items() if value):
        raise InputError(f"--{name} does not apply to {task}")
    finish = partial(finish_runs, workers=workers, scheduler=scheduler, progress=progress)
    records = None if target else read_records(task, data, labels, columns, only)

    def measure() -> Measured:
        metrics = {"format": RESULT_FORMAT, "scope": SCOPE, "task": task, "seeds": seeds}
        if records:
            settings = load_preset(task, preset or "default", ClassifierSettings)
            cohort = training_cohort(task, records, settings, case_outliner(False, progress), progress)
            metrics |= compare_classifiers(cohort, settings, seeds, Path(out), finish)
        elif target:
            budget = minutes or DEFAULT_MINUTES
            agents = AgentComparison(target, Path(cast(Folder, data)), test, grid, variants, model, budget)
            metrics |= agents.run(seeds, Path(out), finish)
        return metrics, partial(_write, metrics)

    return run_evaluation(out, measure, records.files if records else ())


def _write(metrics: dict[str, Any], folder: Path) -> None:
    (folder / "report.md").write_text(comparison_text(metrics) + "\n", encoding="utf-8")
    if metrics["task"] not in CLASSES:
        write_comparison_curves(metrics, folder / "curves.png")
