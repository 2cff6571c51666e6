"""The job that scores the segmentation chains on a folder of cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.evaluate.segmentation import SegmentationScores
from brainrl.files import staged_output, write_json
from brainrl.imaging.cases import BOXES_SUFFIX, Case, list_cases
from brainrl.imaging.datasets import load_case
from brainrl.jobs.localizing import Folder
from brainrl.localize.localizer import Localizer, load_localizer
from brainrl.modelstore import check_evaluation_folder
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent, track
from brainrl.results import RESULT_FORMAT
from brainrl.segment.chain import Outliner
from brainrl.segment.model import TASK, load_outliner
from brainrl.segment.settings import SegmentSettings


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
    """Score every stage of the model's chain and of the paper's, and write `metrics.json` to `out`.

    Args:
        data: A folder of cases, each with a reference mask.
        preset: Score this preset's chain in place of the model's own.
        thorough: Also test added noise, with and without denoising, and fewer sequences.
        seed: Seed of the simulated rough masks and of the noise.
    """
    cases = outlined_cases(data)
    if out is not None:
        check_evaluation_folder(Path(out))
    localizer, tumor_card = load_localizer(tumor_model, device)
    outliner, card = load_outliner(model, preset, localizer)
    models = {"localizer": tumor_card.summary, "refiner": card.summary}
    metrics = {
        "format": RESULT_FORMAT,
        "scope": card.scope,
        "models": models,
        "chain": outliner.chain.model_dump(),
    }
    metrics |= score_cases(localizer, outliner, cases, seed, progress, thorough)
    if out is not None:
        with staged_output(Path(out)) as staging:
            write_json(staging / "metrics.json", metrics)
    return metrics


def outlined_cases(data: Folder) -> list[Case]:
    cases = list_cases(Path(data))
    for case in cases:
        if case.reference().name.endswith(BOXES_SUFFIX):
            raise InputError(f"{case}: has boxes only; segmentation needs a mask, <case>_seg.nii.gz")
    return cases


def score_cases(
    localizer: Localizer,
    outliner: Outliner,
    cases: Sequence[Case],
    seed: int,
    progress: Progress,
    thorough: bool = False,
) -> dict[str, Any]:
    scores = SegmentationScores(
        localizer, outliner, load_preset(TASK, "dtcwt-drl", SegmentSettings).chain, seed
    )
    for case in track(cases, "Evaluating", progress):
        scores.add_case(load_case(case), case.patient, thorough)
    return scores.figures()
