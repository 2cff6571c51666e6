"""The job that trains the refinement agent."""

from pathlib import Path
from typing import Any

from brainrl.devices import device_of
from brainrl.errors import InputError
from brainrl.imaging.cases import Case, files_of, split_by_patient
from brainrl.imaging.datasets import load_case
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.synthetic.augment import PackedCase
from brainrl.jobs.evaluating_segment import outlined_cases, score_cases
from brainrl.jobs.localizing import Folder
from brainrl.jobs.trained_models import write_trained
from brainrl.localize.localizer import load_localizer
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent, track
from brainrl.report.segmentation_tables import dice_figures
from brainrl.results import RESULT_FORMAT, TUMOR_SCOPE
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.rl.training import TrainingRun, checkpoint_folder, seeded
from brainrl.segment.agent import Refiner
from brainrl.segment.episodes import EpisodeDataset
from brainrl.segment.model import TASK, require_volume_search
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.settings import SegmentSettings
from brainrl.segment.training import train_refiner
from brainrl.storage.models import (
    TERMS,
    ModelCard,
    check_model_folder,
    model_folder,
    training_command,
)


@falls_back_to_cpu
def train_segment(
    data: Folder,
    out: Folder,
    *,
    preset: str | Path = "default",
    tumor_model: Path | str | None = None,
    seed: int = 0,
    steps_scale: float = 1.0,
    credit: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train a refinement agent into the model folder `out`, and return what `metrics.json` holds there.

    Patients are split as for the tumor model. The same call resumes an interrupted run.

    Args:
        data: A folder of cases with masks: each teaches only the regions that it knows.
        tumor_model: The model whose findings the validation starts from, in place of the shipped one.
        steps_scale: Multiplies the length of both lessons.
        credit: Whose data this is, for the model card.
    """
    out, settings = Path(out), load_preset(TASK, preset, SegmentSettings)
    command = training_command(TASK, preset, seed, steps_scale)
    check_model_folder(out, command, model_folder("tumor", tumor_model))
    training, validation = split_by_patient(outlined_cases(data))
    localizer, _ = load_localizer(tumor_model, device)
    require_volume_search(localizer)
    checkpoints = checkpoint_folder(out, [command, settings.model_dump_json()], files_of(training))

    practice = _with_tumor(training, "training", progress)
    source = EpisodeDataset(practice, settings)
    held_out = EpisodeDataset(_with_tumor(validation, "validation", progress), settings)
    with seeded(seed):
        agent = Refiner(settings.widths).to(device_of(localizer))
    curves = train_refiner(agent, source, held_out, TrainingRun(checkpoints, seed, steps_scale, progress))
    figures = score_cases(
        localizer,
        SegmentationPipeline(agent, settings.chain, localizer.settings.parts_learned),
        validation,
        seed,
        progress,
    )
    del figures["cases"]  # A model folder is passed on to others, and case names can name patients.

    card = ModelCard(
        task=TASK,
        name=out.resolve().name,
        scope=TUMOR_SCOPE,
        inputs=[name for name in SEQUENCES if any(name in case.sequences for case in practice)],
        preprocessing=["brain only", "1 mm resampling", "z-scoring inside the brain"],
        command=command,
        seed=seed,
        data=f"{credit or 'Cases of the user'} ({len(training)} to train, {len(validation)} to validate).",
        terms=TERMS,
        settings=settings.model_dump(mode="json"),
        figures={"validation_dice": dice_figures(figures["stages"])},
    )
    metrics = {"format": RESULT_FORMAT, "validation": {"scope": card.scope, **figures}, "curves": curves}
    write_trained(out, card, agent, metrics, checkpoints)
    return metrics


def _with_tumor(listed: list[Case], role: str, progress: Progress) -> list[PackedCase]:
    packed = (PackedCase.of(load_case(case)) for case in track(listed, f"Reading {role} cases", progress))
    cases = [case for case in packed if len(case.target_points)]
    if not cases:
        raise InputError(f"no {role} case has a tumor in its mask")
    return cases
