"""The commands that estimate dementia, and that train and evaluate its classifier."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from brainrl import jobs
from brainrl.cli import options, printing
from brainrl.cli.bars import progress_bars
from brainrl.cli.studies import run_job

Labels = Annotated[Path | None, Option(help="A table of case, diagnosis and age. By default, cases.csv.")]
Finder = Annotated[Path | None, Option(help="The model that finds the crops, in place of the shipped one.")]


def classify_dementia(
    out: options.Out,
    case: options.Case = None,
    t1: options.T1 = None,
    brain_mask: options.BrainMask = None,
    age: Annotated[float | None, Option(help="In years.")] = None,
    model: options.Model = None,
    hippocampus_model: Finder = None,
    labels: Annotated[
        Path | None, Option(help="For many cases: a table of ages. By default, cases.csv.")
    ] = None,
    case_column: options.Column = None,
    age_column: options.Column = None,
    scene: options.Scene = False,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Estimate dementia from a T1 volume or one coronal slice, and an age."""
    from brainrl.classify.results import Columns

    result = run_job(
        "dementia", case, out, {"t1": t1}, brain_mask=brain_mask, workers=workers, scheduler=scheduler,
        age=age, model=model, hippocampus_model=hippocampus_model, labels=labels,
        columns=Columns(case_column, age=age_column), scene=scene, device=device,
    )  # fmt: skip
    printing.show(printing.estimate_lines(result.to_json()), result.warnings, result.scope, out)


def train_dementia(
    context: typer.Context,
    data: options.Data,
    out: options.Out,
    preset: options.Preset = "default",
    labels: Labels = None,
    case_column: options.Column = None,
    diagnosis_column: options.Column = None,
    age_column: options.Column = None,
    hippocampus_model: Finder = None,
    seed: options.Seed = 0,
    credit: options.Credit = None,
    device: options.Device = "auto",
) -> None:
    """Train a dementia classifier, and cross-validate it beside its baselines."""
    _run(jobs.train_dementia, context)


def evaluate_dementia(
    context: typer.Context,
    data: options.Data,
    out: options.Out,
    model: Annotated[
        str | None, Option(help="Test this model folder, or `shipped`, and train nothing.")
    ] = None,
    preset: options.Preset = "default",
    labels: Labels = None,
    case_column: options.Column = None,
    diagnosis_column: options.Column = None,
    age_column: options.Column = None,
    hippocampus_model: Finder = None,
    pretrained: Annotated[
        str | None, Option(help="Add a pretrained network as a baseline: a folder, or a Hugging Face name.")
    ] = None,
    repeats: Annotated[
        int | None, Option(min=1, help="Cross-validate so many times, on different folds.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Cross-validate a preset beside its baselines, or test a trained model."""
    _run(jobs.evaluate_dementia, context)


def _run(job: Any, context: typer.Context) -> None:
    """Apart from the columns, the options are the job's arguments."""
    from brainrl.classify.dementia.results import DementiaColumns
    from brainrl.report.classifier_tables import headline_text

    given = dict(context.params)
    columns = DementiaColumns(**{role: given.pop(f"{role}_column") for role in ("case", "diagnosis", "age")})
    with progress_bars() as progress:
        metrics = job(**given, columns=columns, progress=progress)
    printing.show([headline_text(metrics)], metrics["warnings"], metrics["scope"], given["out"])
