"""The commands that estimate, train and evaluate grade and survival."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer import Argument, Option

from brainrl import jobs
from brainrl.cli import cohorts, options, printing
from brainrl.cli.bars import progress_bars
from brainrl.cli.studies import run_job
from brainrl.errors import InputError

if TYPE_CHECKING:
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
    from brainrl.storage.tables.table import Table

    task, images = cast("JobName", context.info_name), {"t1": t1, "t1ce": t1ce, "t2": t2, "flair": flair}
    shared: dict[str, Any] = {
        "labels": labels,
        "columns": Columns(case_column, age=age_column),
        "model": model,
    }
    if source and not any(images.values()) and not source.is_dir() and not is_one_image(source):
        if not source.exists():
            raise InputError("no such file or folder", about=source)
        if not lists_images(Table.load(source)):
            for name, value in {"brain-mask": brain_mask, "mask": mask, "age": age}.items():
                if value is not None:
                    raise InputError(f"--{name} is for one case; a table gives its own values")
            cohorts.names_cohort(None, scheduler)
            table = jobs.classify_table(task, source, out, **shared)
            _show([printing.class_counts(table), table.accuracy], table.warnings, table.scope, out)
            return
    result = run_job(
        task, source, out, images, brain_mask=brain_mask, workers=workers, scheduler=scheduler, mask=mask,
        age=age, device=device, **shared,
    )  # fmt: skip
    _show(printing.estimate_lines(result.to_json()), result.warnings, result.scope, out)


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


def _show(lines: list[str], warnings: list[str], scope: str, out: Path) -> None:
    printing.show(lines, printing.marked(warnings), scope, out)
