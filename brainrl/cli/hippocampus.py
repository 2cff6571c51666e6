"""The commands that train and evaluate a hippocampus model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from brainrl import jobs
from brainrl.cli import options, printing
from brainrl.cli.bars import progress_bars


def train_hippocampus(
    data: options.Data,
    out: options.Out,
    preset: options.Preset = "default",
    volumes: Annotated[
        Path | None,
        Option(help="Labelled volumes, from which a slice model learns the brain's other levels."),
    ] = None,
    seed: options.Seed = 0,
    steps_scale: options.StepsScale = 1.0,
    credit: options.Credit = None,
    device: options.Device = "auto",
) -> None:
    """Train a model for T1 volumes, or for coronal slices. Run the same command again to resume."""
    with progress_bars() as progress:
        metrics = jobs.train_hippocampus(
            data, out, preset=preset, volumes=volumes, seed=seed,
            steps_scale=steps_scale, credit=credit, device=device, progress=progress,
        )  # fmt: skip
    _show_figures(metrics["validation"], out)


def evaluate_hippocampus(
    data: options.Data,
    out: options.Out,
    model: options.Model = None,
    thorough: Annotated[
        bool, Option("--thorough", help="Add each head turned, moved and in another axis order.")
    ] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Score boxes and masks of the hippocampus, beside the mean training box."""
    with progress_bars() as progress:
        metrics = jobs.evaluate_hippocampus(
            data, out, model=model, thorough=thorough, seed=seed, device=device, progress=progress
        )
    _show_figures(metrics, out)


def _show_figures(metrics: dict[str, Any], out: Path) -> None:
    from brainrl.report.bilateral_tables import headline_table

    printing.show([headline_table(metrics)], (), metrics["scope"], out)
