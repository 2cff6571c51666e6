"""The job that scores the segmentation chains on a folder of cases."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.evaluate.examples import mask_examples
from brainrl.evaluate.localization import ScanReference
from brainrl.evaluate.segmentation import SegmentationScores
from brainrl.imaging.cases import BOXES_SUFFIX, Case, list_cases
from brainrl.imaging.datasets import LabelledCase, load_case
from brainrl.imaging.labels import REGIONS
from brainrl.jobs.evaluation_files import write_evaluation
from brainrl.localize.localizer import Localizer, load_localizer
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent, track
from brainrl.report.gallery import Gallery
from brainrl.results import RESULT_FORMAT
from brainrl.segment.labels import to_levels
from brainrl.segment.model import TASK, load_pipeline
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.settings import SegmentSettings
from brainrl.storage.files import Folder
from brainrl.storage.models import check_evaluation_folder

_UNSCORED = (
    "the mask knows no region that the sequences show; the whole tumor needs t2 or flair beside t1ce, and "
    "the core needs t1ce"
)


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
) -> dict[str, Any]:
    """Score every stage of the model's chain and of the paper's. Returns what `metrics.json` holds.

    Args:
        data: A folder of cases, each with a reference mask.
        out: Where to write `metrics.json` and the failure gallery.
        preset: Score this preset's chain in place of the model's own.
        thorough: Also test added noise, with and without denoising, and fewer sequences.
        seed: Seed of the simulated rough masks, the noise and the gallery's sample.
    """
    cases = outlined_cases(data)
    if out is not None:
        check_evaluation_folder(Path(out))
    localizer, tumor_card = load_localizer(tumor_model, device)
    pipeline, card = load_pipeline(model, preset, localizer)
    models = {"localizer": tumor_card.summary, "refiner": card.summary}
    metrics: dict[str, Any] = {
        "format": RESULT_FORMAT,
        "scope": card.scope,
        "models": models,
        "chain": pipeline.chain.model_dump(),
    }
    gallery = None if out is None else Gallery(seed)
    metrics |= score_cases(localizer, pipeline, cases, seed, progress, thorough, gallery)
    if not any(metrics["cases"].values()):
        raise InputError(f"no case can be scored: {_UNSCORED}")
    if out is not None and gallery:
        write_evaluation(Path(out), metrics, gallery)
    return metrics


def outlined_cases(data: Folder) -> list[Case]:
    cases = list_cases(Path(data))
    for case in cases:
        if case.reference().name.endswith(BOXES_SUFFIX):
            raise InputError("has boxes only; segmentation needs a mask, <case>_seg.nii.gz", about=case)
    return cases


def score_cases(
    localizer: Localizer,
    pipeline: SegmentationPipeline,
    cases: Sequence[Case],
    seed: int,
    progress: Progress,
    thorough: bool = False,
    gallery: Gallery | None = None,
) -> dict[str, Any]:
    scores = SegmentationScores(
        localizer, pipeline, load_preset(TASK, "dtcwt-drl", SegmentSettings).chain, seed
    )
    unscored = 0
    for case in track(cases, "Evaluating", progress):
        loaded = load_case(case)
        drawn = scores.add_case(loaded, case.patient, thorough)
        if not (regions := scores.scored_regions(loaded, loaded.study.sequences)):
            unscored += 1
        elif gallery:
            _show(gallery, loaded, drawn, REGIONS.index(regions[0]))
    warnings = [f"{unscored} of {len(cases)} cases are left out: {_UNSCORED}."] * bool(unscored)
    return scores.figures() | {"warnings": warnings}


def _show(gallery: Gallery, case: LabelledCase, drawn: np.ndarray, level: int) -> None:
    """The outermost region that is scored. Where only the core is outlined, edema is no miss."""
    shown, mask = replace(case, labels=to_levels(case.labels) > level), drawn > level
    gallery.add(shown, mask_examples(mask, ScanReference.of("", shown)), mask)
