"""The commands that outline tumors and denoise images, and that train and evaluate the refinement agent."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from brainrl import jobs
from brainrl.cli import localizing, options, printing
from brainrl.cli.bars import progress_bars
from brainrl.cli.studies import run_job

Boxes = Annotated[
    list[str] | None,
    Option("--box", metavar="R,A,S,W,L,H", help="Outline inside this box only: its center and size in mm."),
]
PipelineSettings = Annotated[
    str | None, Option(help="Run this preset's chain, such as dtcwt-drl, or a TOML file's.")
]
TumorModel = Annotated[
    Path | None, Option(help="The model for findings and evidence, in place of the shipped one.")
]


def segment(
    out: options.Out,
    case: options.Case = None,
    t1: options.T1 = None,
    t1ce: options.T1ce = None,
    t2: options.T2 = None,
    flair: options.Flair = None,
    brain_mask: options.BrainMask = None,
    target: localizing.Target = "tumor",
    box: Boxes = None,
    mask: Annotated[
        Path | None, Option(help="Refine this rough mask, in place of searching; for many cases, a pattern.")
    ] = None,
    preset: PipelineSettings = None,
    model: options.Model = None,
    tumor_model: TumorModel = None,
    min_confidence: localizing.MinConfidence = 0.5,
    scene: options.Scene = False,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Outline tumors (non-enhancing core, edema, enhancing tumor) or the hippocampus, with their volumes."""
    from brainrl.imaging.geometry import Box
    from brainrl.segment.results import volumes_text

    drawn = [options.numbers(text, 6, "--box") for text in box or []]
    result = run_job(
        "segment" if target == "tumor" else "segment_hippocampus", case, out,
        {"t1": t1, "t1ce": t1ce, "t2": t2, "flair": flair}, brain_mask=brain_mask, workers=workers,
        scheduler=scheduler, flags={"boxes": "box"}, boxes=[Box.aligned(one[:3], one[3:]) for one in drawn],
        mask=mask, preset=preset, model=model, tumor_model=tumor_model, min_confidence=min_confidence,
        scene=scene, device=device,
    )  # fmt: skip
    if target == "tumor":
        lines = [
            f"{number}. {result.side(lesion.box)}: {volumes_text(lesion.volumes_ml)}"
            for number, lesion in enumerate(result.lesions, 1)
        ]
        lines += [f"In all: {volumes_text(result.volumes_ml)}"] * (len(lines) > 1)
    else:
        lines = [result.summary] * bool(result.summary)
    lines = (lines or ["No finding."]) + printing.dismissed_lines(result.to_json())
    printing.show(lines, result.warnings, result.scope, out)


def denoise(
    image: Annotated[Path, Argument(metavar="IMAGE", help="An MR image of any sequence.")],
    out: Annotated[Path, Option("--out", help="The .nii or .nii.gz file to write.")],
    sigma: Annotated[
        float | None, Option(help="The noise's standard deviation. By default, estimated.")
    ] = None,
) -> None:
    """Remove noise from one image with the dual-tree complex wavelet transform."""
    typer.echo(f"Noise: {jobs.denoise(image, out, sigma=sigma).noise_sigma:.3g}\nWritten to {out}")


def train_segment(
    data: options.Data,
    out: options.Out,
    preset: options.Preset = "default",
    tumor_model: TumorModel = None,
    seed: options.Seed = 0,
    steps_scale: options.StepsScale = 1.0,
    credit: options.Credit = None,
    device: options.Device = "auto",
) -> None:
    """Train the agent that refines outlines. Run the same command again to resume."""
    with progress_bars() as progress:
        metrics = jobs.train_segment(
            data, out, preset=preset, tumor_model=tumor_model, seed=seed,
            steps_scale=steps_scale, credit=credit, device=device, progress=progress,
        )  # fmt: skip
    _show_tables(metrics["validation"], out)


def evaluate_segment(
    data: options.Data,
    out: options.Out,
    preset: PipelineSettings = None,
    model: options.Model = None,
    tumor_model: TumorModel = None,
    thorough: Annotated[bool, Option("--thorough", help="Add noise and fewer sequences.")] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Score every stage of outlining against reference masks."""
    with progress_bars() as progress:
        metrics = jobs.evaluate_segment(
            data, out, preset=preset, model=model, tumor_model=tumor_model,
            thorough=thorough, seed=seed, device=device, progress=progress,
        )  # fmt: skip
    _show_tables(metrics, out)


def _show_tables(metrics: dict[str, Any], out: Path) -> None:
    from brainrl.report.segmentation_tables import segmentation_tables

    typer.echo(f"{segmentation_tables(metrics)}\n\n{metrics['scope']}\nWritten to {out}")
