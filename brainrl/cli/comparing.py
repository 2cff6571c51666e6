"""`brainrl compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from brainrl import jobs
from brainrl.cli import options
from brainrl.cli.bars import progress_bars
from brainrl.cli.classifying import Data, Labels, Only

Task = Annotated[
    Literal["tumor", "hippocampus", "grade", "survival"],
    Argument(metavar="TASK", help="tumor, hippocampus, grade or survival."),
]


def compare(
    task: Task,
    data: Data,
    out: options.Out,
    seeds: Annotated[int, Option(min=1, help="Train every variant so many times.")] = 3,
    minutes: Annotated[
        float | None, Option(help="CPU minutes for each agent and seed; 3 by default.")
    ] = None,
    test: Annotated[Path | None, Option(help="Further labelled cases, to report on.")] = None,
    variant: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run only this one beside the first. Repeatable.")
    ] = None,
    grid: Annotated[Path | None, Option(help="A TOML file of your own variants.")] = None,
    model: Annotated[Path | None, Option(help="The tumor model whose evidence the agents see.")] = None,
    preset: Annotated[str | None, Option(help="The classifier's preset, or a TOML file.")] = None,
    labels: Labels = None,
    case_column: options.Column = None,
    grade_column: options.Column = None,
    survival_column: options.Column = None,
    event_column: options.Column = None,
    age_column: options.Column = None,
    only: Only = None,
    workers: Annotated[int, Option(min=1, help="Local processes. Each holds all the images.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
) -> None:
    """Compare learners, ablations or classifier variants on equal budgets. Run it again to resume."""
    from brainrl.classify.results import Columns
    from brainrl.report.comparison import comparison_text

    columns = Columns(case_column, grade_column, survival_column, event_column, age_column)
    with progress_bars() as progress:
        metrics = jobs.compare(
            task, data, out, seeds=seeds, minutes=minutes, test=test, variants=variant or (), grid=grid,
            model=model, preset=preset, labels=labels, columns=columns, only=only or (), workers=workers,
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    typer.echo(f"{comparison_text(metrics)}\nWritten to {out}")
