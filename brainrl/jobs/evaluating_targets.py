"""The jobs that score a target's models on labelled cases. Each returns what `metrics.json` holds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.bilateral.cases import are_slices
from brainrl.bilateral.model import load_bilateral
from brainrl.errors import InputError
from brainrl.evaluate.bilateral import measure_sides
from brainrl.evaluate.examples import ShowExamples
from brainrl.evaluate.faithfulness import GradcamChecks
from brainrl.evaluate.lesions import measure_lesions
from brainrl.evaluate.outlines import UNSCORED, measure_outlines
from brainrl.evaluate.stress import StressTests
from brainrl.imaging.cases import BOXES_SUFFIX, Case, labelled_cases, list_cases
from brainrl.jobs.evaluation import Measured, Metrics, run_evaluation
from brainrl.localize.localizer import load_localizer
from brainrl.progress import Progress, silent
from brainrl.report.gallery import Gallery
from brainrl.results import RESULT_FORMAT
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.segment.model import load_pipeline
from brainrl.storage.files import Folder
from brainrl.targets import target_named


@falls_back_to_cpu
def evaluate_lesions(
    data: Folder,
    out: Folder | None = None,
    *,
    target: str,
    model: Path | str | None = None,
    healthy: Folder | None = None,
    thorough: bool = False,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Score a localizer and its no-agent baseline.

    Args:
        data: A folder of cases, each with a reference mask or boxes.
        out: Where to write `metrics.json`, the failure gallery, and the FROC and calibration curves.
        healthy: A folder of cases without lesions, scored apart. Their masks are not read.
        thorough: Also test fewer sequences, displaced starts, synthetic small lesions and Grad-CAM.
    """
    localizer, card = load_localizer(model, device, target_named(target))
    cases, others = labelled_cases(data), list_cases(Path(healthy)) if healthy else []
    stress = StressTests(localizer, seed) if thorough else None
    checks = GradcamChecks(localizer.volume_agent, seed) if thorough and localizer.volume_agent else None
    about = {"scope": card.scope, "model": card.summary}
    return _evaluate(
        out,
        seed,
        about,
        lambda show: measure_lesions(localizer, cases, others, progress, stress, checks, show),
    )


@falls_back_to_cpu
def evaluate_bilateral(
    data: Folder,
    out: Folder | None = None,
    *,
    target: str,
    model: Path | str | None = None,
    thorough: bool = False,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Score boxes and masks beside the mean training box, and write `metrics.json` and a gallery to `out`.

    Args:
        data: Cases with a mask (1 left, 2 right). All are volumes, or all are coronal slices.
        thorough: Also score each head turned, moved, and stored in another axis order.
        seed: Seed of those poses.
    """
    sought, cases = target_named(target), labelled_cases(data)
    network, card = load_bilateral(sought, model, are_slices(sought, cases), device)
    poses = np.random.default_rng(seed) if thorough else None
    about = {"scope": card.scope, "model": card.summary}
    return _evaluate(out, seed, about, lambda show: measure_sides(network, cases, progress, poses, show))


@falls_back_to_cpu
def evaluate_segment(
    data: Folder,
    out: Folder | None = None,
    *,
    preset: str | Path | None = None,
    model: Path | str | None = None,
    tumor_model: Path | str | None = None,
    thorough: bool = False,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Score every stage of the model's pipeline and of the paper's, on tumors.

    Args:
        data: A folder of cases, each with a reference mask.
        out: Where to write `metrics.json` and the failure gallery.
        preset: Score this preset's pipeline in place of the model's own.
        thorough: Also test added noise, with and without denoising, and fewer sequences.
        seed: Seed of the simulated rough masks, the noise and the gallery's sample.
    """
    cases = outlined_cases(data)
    localizer, card = load_localizer(tumor_model, device)
    pipeline, models = load_pipeline(model, preset, localizer)

    def measure(show: ShowExamples | None) -> Metrics:
        figures = measure_outlines(localizer, pipeline, cases, seed, progress, thorough, show)
        if not any(figures["cases"].values()):
            raise InputError(f"no case can be scored: {UNSCORED}")
        return figures

    models = {"localizer": card.summary, **models}
    about = {"scope": models["refiner"]["scope"], "models": models, "chain": pipeline.chain.model_dump()}
    return _evaluate(out, seed, about, measure)


def outlined_cases(data: Folder) -> list[Case]:
    cases = list_cases(Path(data))
    for case in cases:
        if case.reference().name.endswith(BOXES_SUFFIX):
            raise InputError("has boxes only; segmentation needs a mask, <case>_seg.nii.gz", about=case)
    return cases


def _evaluate(
    out: Folder | None, seed: int, about: dict[str, Any], measure: Callable[[ShowExamples | None], Metrics]
) -> Metrics:
    def measured() -> Measured:
        gallery = Gallery(seed)
        metrics = {"format": RESULT_FORMAT, **about, **measure(None if out is None else gallery.add)}
        return metrics, lambda folder: _write_pictures(folder, metrics, gallery)

    return run_evaluation(out, measured)


def _write_pictures(folder: Path, metrics: Metrics, gallery: Gallery) -> None:
    metrics["gallery"] = gallery.write(folder)
    if "calibration" in metrics:
        from brainrl.report.plots import write_calibration, write_froc

        plots = {"froc": write_froc, "calibration": write_calibration}
        for name in filter(metrics.__contains__, plots):
            plots[name](metrics[name], folder / f"{name}.png")
            metrics[name]["picture"] = f"{name}.png"
