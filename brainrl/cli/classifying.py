"""The commands that estimate, train and evaluate grade and survival."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer import Argument, Option

from brainrl import jobs
from brainrl.cli import cohorts, options
from brainrl.cli.bars import progress_bars
from brainrl.errors import InputError

if TYPE_CHECKING:
    from brainrl.classify.results import Prediction, TablePrediction
    from brainrl.cohorts.results import JobName

Data = Annotated[
    Path, Argument(metavar="DATA", help="A table of features, or a folder or table of labelled cases.")
]
Labels = Annotated[Path | None, Option(help="A second table with outcomes and ages, joined by case.")]
Only = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only such rows; != leaves them out.")
]
Sequence = Annotated[str | None, Option(help="The sequence that the table describes, or the one to measure.")]
Segment = Annotated[bool, Option("--segment", help="Segment every case, even one that has a mask.")]


def classify(
    context: typer.Context,
    out: options.Out,
    source: Annotated[
        Path | None,
        Argument(metavar="CASE_OR_TABLE", help="A case, a folder or table of cases, or a table of features."),
    ] = None,
    t1: options.T1 = None,
    t1ce: options.T1ce = None,
    t2: options.T2 = None,
    flair: options.Flair = None,
    brain_mask: options.BrainMask = None,
    mask: Annotated[
        Path | None,
        Option(help="The tumor's mask; for many cases, `seg` or a pattern such as '*_seg.nii.gz'."),
    ] = None,
    age: Annotated[float | None, Option(help="In years.")] = None,
    model: options.Model = None,
    labels: Labels = None,
    case_column: options.Column = None,
    age_column: options.Column = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Estimate a glioma's grade or survival class. Without --mask, it is segmented first."""
    from brainrl.classify.results import Columns
    from brainrl.imaging.finding.case_tables import lists_images
    from brainrl.imaging.finding.layouts import is_one_image
    from brainrl.tables.table import Table

    task, files = context.info_name or "", {"t1": t1, "t1ce": t1ce, "t2": t2, "flair": flair}
    is_file = source is not None and not source.is_dir() and not is_one_image(source)
    is_table = False
    if source and is_file and source.exists() and not any(files.values()):
        is_table = not lists_images(Table.load(source))
    is_cohort = cohorts.names_cohort(None if is_table else source, scheduler, *files.values())
    if source is None or any(files.values()) or not (is_file or is_cohort):
        if labels:
            raise InputError("--labels is for a table or a folder of cases; give one case's age with --age")
        study = options.study_source(source, **files, brain_mask=brain_mask)
        _show_prediction(
            jobs.classify_study(task, study, out, mask=mask, age=age, model=model, device=device), out
        )
        return
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    cohorts.refuse_for_many(brain_mask=brain_mask)
    if age is not None or (mask and is_table):
        raise InputError(
            f"{'--mask' if age is None else '--age'} is for one case; a table gives its own values"
        )
    shared: dict[str, Any] = {
        "labels": labels,
        "columns": Columns(case=case_column, age=age_column),
        "model": model,
    }
    if is_table:
        _show_predictions(jobs.classify_table(task, source, out, **shared), out)
        return
    many = cohorts.run(
        cast("JobName", task), source, out, mask_pattern=mask and str(mask), device=device, workers=workers,
        scheduler=scheduler, **shared,
    )  # fmt: skip
    cohorts.finish_predictions(many, out)


def train(
    context: typer.Context,
    data: Data,
    out: options.Out,
    preset: options.Preset = "default",
    labels: Labels = None,
    case_column: options.Column = None,
    grade_column: options.Column = None,
    survival_column: options.Column = None,
    event_column: options.Column = None,
    age_column: options.Column = None,
    only: Only = None,
    params: options.Params = None,
    sequence: Sequence = None,
    segment: Segment = False,
    seed: options.Seed = 0,
    credit: options.Credit = None,
) -> None:
    """Train a classifier on radiomics, and cross-validate it beside its baselines."""
    _run(jobs.train_classifier, context)


def evaluate(
    context: typer.Context,
    data: Data,
    out: options.Out,
    model: Annotated[
        str | None, Option(help="Test this model folder, or `shipped`, and train nothing.")
    ] = None,
    preset: options.Preset = "default",
    labels: Labels = None,
    case_column: options.Column = None,
    grade_column: options.Column = None,
    survival_column: options.Column = None,
    event_column: options.Column = None,
    age_column: options.Column = None,
    only: Only = None,
    params: options.Params = None,
    sequence: Sequence = None,
    segment: Segment = False,
    ablation: Annotated[bool, Option("--ablation", help="Also train the five simpler Q-networks.")] = False,
    repeats: Annotated[
        int | None, Option(min=1, help="Cross-validate so many times, on different folds.")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Cross-validate a preset beside its baselines, or test a trained model."""
    _run(jobs.evaluate_classifier, context)


def _run(job: Any, context: typer.Context) -> None:
    """Apart from the columns, the options of `train` and `evaluate` are their job's arguments."""
    from brainrl.classify.results import Columns
    from brainrl.report.classifier_tables import headline_text

    given = dict(context.params)
    columns = Columns(
        *(given.pop(f"{role}_column") for role in ("case", "grade", "survival", "event", "age"))
    )
    with progress_bars() as progress:
        metrics = job(
            context.info_name, **given | {"only": given["only"] or ()}, columns=columns, progress=progress
        )
    _show([headline_text(metrics)], metrics["warnings"], metrics["scope"], given["out"])


def _show_prediction(result: "Prediction", out: Path) -> None:
    def shares(probabilities: dict[str, float]) -> str:
        return ", ".join(f"{result.class_names[name]} {value:.2f}" for name, value in probabilities.items())

    lines = [
        f"Estimate: {result.class_names[result.prediction]}",
        f"Probabilities: {shares(result.probabilities)}",
    ]
    lines += [f"From age alone: {shares(result.age_only)}"] if result.age_only else []
    _show([*lines, result.accuracy], result.warnings, result.scope, out)


def _show_predictions(result: "TablePrediction", out: Path) -> None:
    _show([cohorts.class_counts(result), result.accuracy], result.warnings, result.scope, out)


def _show(lines: list[str], warnings: list[str], scope: str, out: Path) -> None:
    for line in (*lines, *(f"Warning: {warning}" for warning in warnings), scope, f"Written to {out}"):
        typer.echo(line)
