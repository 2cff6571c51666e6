"""The commands that find tumors or the hippocampus, and that train and evaluate the tumor localizer."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from brainrl import jobs
from brainrl.cli import options, printing
from brainrl.cli.bars import progress_bars
from brainrl.cli.studies import run_job
from brainrl.errors import InputError

if TYPE_CHECKING:
    from brainrl.results import Localization, Start

Target = Annotated[Literal["tumor", "hippocampus"], Option(help="What to look for.")]
Points = Annotated[list[str] | None, Option("--point", metavar="R,A,S", help="Start an agent here, in mm.")]
Boxes = Annotated[
    list[str] | None,
    Option("--box", metavar="R,A,S,W,L,H", help="Start an agent at a box: its center and size in mm."),
]
Plane = Annotated[
    Literal["axial", "coronal", "sagittal"] | None,
    Option(help="Keep those agents on their slice in this plane."),
]
MinConfidence = Annotated[float, Option(min=0, max=1, help="Leave out less confident findings.")]
Healthy = Annotated[Path | None, Option(help="A folder of tumor-free cases. Their masks are not read.")]


def demo(out: options.Out, scene: options.Scene = False) -> None:
    """Search the ICBM152 template for a synthetic lesion. Needs no download."""
    show_findings(jobs.demo(out, scene=scene), out)


def localize(
    out: options.Out,
    case: options.Case = None,
    t1: options.T1 = None,
    t1ce: options.T1ce = None,
    t2: options.T2 = None,
    flair: options.Flair = None,
    brain_mask: options.BrainMask = None,
    target: Target = "tumor",
    model: options.Model = None,
    point: Points = None,
    box: Boxes = None,
    plane: Plane = None,
    min_confidence: MinConfidence = 0.5,
    scene: options.Scene = False,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find tumors, or the hippocampus: boxes, confidences, trajectories, Grad-CAM and a preview."""
    result = run_job(
        "localize" if target == "tumor" else "localize_hippocampus", case, out,
        {"t1": t1, "t1ce": t1ce, "t2": t2, "flair": flair}, brain_mask=brain_mask, workers=workers,
        scheduler=scheduler, flags={"starts": "point" if point else "box"}, model=model,
        starts=_starts(point or [], box or [], plane), min_confidence=min_confidence, scene=scene,
        device=device,
    )  # fmt: skip
    show_findings(result, out)


def _starts(points: list[str], boxes: list[str], plane: str | None) -> list["Start"]:
    from brainrl.imaging.geometry import Box
    from brainrl.results import Start

    if plane and not (points or boxes):
        raise InputError("--plane needs --point or --box, to tell which slice")
    given = [[*options.numbers(text, 3, "--point"), 0, 0, 0] for text in points]
    given += [options.numbers(text, 6, "--box") for text in boxes]
    return [Start(Box.aligned(values[:3], values[3:]), plane) for values in given]


def show_findings(result: "Localization", out: Path) -> None:
    typer.echo(f"Read {', '.join(f'{name} ({file})' for name, file in result.inputs.items())}")
    for number, finding in enumerate(result.findings, 1):
        place = printing.place_text(finding.box.size_mm, finding.box.center_ras_mm)
        typer.echo(f"{number}. {result.name(finding)}, {place}, confidence {finding.confidence:.2f}")
    lines = ["No finding."] * (not result.findings) + printing.dismissed_lines(result.to_json())
    printing.show(lines, result.warnings, result.scope, out)


def train_tumor(
    data: options.Data,
    out: options.Out,
    preset: options.Preset = "default",
    healthy: Healthy = None,
    start_from: Annotated[str | None, Option(help="Fine-tune this model folder, or `shipped`.")] = None,
    seed: options.Seed = 0,
    steps_scale: options.StepsScale = 1.0,
    credit: options.Credit = None,
    device: options.Device = "auto",
) -> None:
    """Train the tumor localizer. Run the same command again to resume."""
    with progress_bars() as progress:
        metrics = jobs.train_tumor(
            data, out, preset=preset, healthy=healthy, start_from=start_from, seed=seed,
            steps_scale=steps_scale, credit=credit, device=device, progress=progress,
        )  # fmt: skip
    _show_figures(metrics["validation"], out)


def evaluate_tumor(
    data: options.Data,
    out: options.Out,
    model: options.Model = None,
    healthy: Healthy = None,
    thorough: Annotated[
        bool, Option("--thorough", help="Add fewer sequences, displaced starts and synthetic lesions.")
    ] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Score the tumor localizer, beside its no-agent baseline, under both protocols."""
    with progress_bars() as progress:
        metrics = jobs.evaluate_tumor(
            data,
            out,
            model=model,
            healthy=healthy,
            thorough=thorough,
            seed=seed,
            device=device,
            progress=progress,
        )
    _show_figures(metrics, out)


def _show_figures(metrics: dict[str, Any], out: Path) -> None:
    from brainrl.report.figures import headline_table

    printing.show([headline_table(metrics)], (), metrics["scope"], out)
