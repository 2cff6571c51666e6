"""The job that trains the tumor localizer."""

from pathlib import Path
from typing import Any

from brainrl.devices import choose_device
from brainrl.errors import InputError
from brainrl.imaging.cases import files_of, list_cases, split_by_patient
from brainrl.imaging.datasets import load_case
from brainrl.imaging.reference import CORE_ONLY
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.synthetic.augment import PackedCase
from brainrl.jobs.evaluating_tumor import measure
from brainrl.jobs.trained_models import write_trained
from brainrl.localize.localizer import TASK, Localizer, load_localizer
from brainrl.localize.settings import LocalizerSettings
from brainrl.localize.training import train_localizer
from brainrl.messages import Message
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent, track
from brainrl.report.figures import headline_figures
from brainrl.results import RESULT_FORMAT, TUMOR_SCOPE
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.rl.training import TrainingRun, checkpoint_folder, seeded
from brainrl.storage.files import Folder
from brainrl.storage.models import (
    TERMS,
    ModelCard,
    check_model_folder,
    model_folder,
    training_command,
)

FINE_TUNING_STEPS, FINE_TUNING_RATE = 0.1, 0.1


@falls_back_to_cpu
def train_tumor(
    data: Folder,
    out: Folder,
    *,
    preset: str | Path = "default",
    healthy: Folder | None = None,
    start_from: Path | str | None = None,
    seed: int = 0,
    steps_scale: float = 1.0,
    credit: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train a localizer into the model folder `out`, and return what `metrics.json` holds there.

    Patients are split into training and validation first. The same call resumes an interrupted run.

    Args:
        data: A folder of cases with masks or boxes. Boxes train the agents; masks the evidence network too.
        healthy: A folder of tumor-free cases. Their masks are not read.
        start_from: A model folder, or "shipped", to fine-tune: a tenth of the steps and of the rate.
        steps_scale: Multiplies the length of every stage.
        credit: Whose data this is, for the model card.
    """
    out, settings = Path(out), load_preset(TASK, preset, LocalizerSettings)
    parent = (
        None if start_from is None else model_folder(TASK, None if start_from == "shipped" else start_from)
    )
    labelled, tumor_free = list_cases(Path(data)), list_cases(Path(healthy)) if healthy else []
    has_masks = any(case.reference().suffix != ".json" for case in labelled)
    if settings.evidence and not has_masks and not parent:
        raise InputError(
            Message.of("has boxes but no masks, so it can only fine-tune a model; use {--start-from}"),
            about=data,
        )
    training, validation = split_by_patient(labelled)
    healthy_training, healthy_validation = split_by_patient(tumor_free) if tumor_free else ([], [])
    localizer, parent_card = _starting_point(settings, parent, seed, device)
    command = training_command(TASK, preset, seed, steps_scale, bool(tumor_free))
    if parent:
        command += f" --start-from {'shipped' if start_from == 'shipped' else 'MODEL'}"
    check_model_folder(out, command, parent)
    read = [*files_of([*labelled, *tumor_free]), *(sorted(parent.glob("*.*")) if parent else [])]
    checkpoints = checkpoint_folder(out, [command, localizer.settings.model_dump_json()], read)

    packed = {
        case: PackedCase.of(load_case(case, tumor_free=case in tumor_free))
        for case in track([*labelled, *tumor_free], "Reading cases", progress)
    }
    run = TrainingRun(checkpoints, seed, steps_scale * (FINE_TUNING_STEPS if parent else 1), progress)
    splits = [
        [packed[one] for one in part]
        for part in (training + healthy_training, validation + healthy_validation)
    ]
    curves = train_localizer(localizer, splits[0], splits[1], run)
    figures = measure(localizer.eval(), validation, healthy_validation, progress)
    del figures["cases"]  # A model folder is passed on to others, and case names can name patients.

    inputs = {name for case in splits[0] for name in case.sequences} | set(
        parent_card.inputs if parent_card else ()
    )
    parts_learned = any(_teaches_parts(case) for case in splits[0]) or bool(
        parent_card and parent_card.settings.get("parts_learned", True)
    )
    sources = (
        f"{credit or 'Cases of the user'} ({len(splits[0])} for training, {len(splits[1])} for validation)."
    )
    card = ModelCard(
        task=TASK,
        name=out.resolve().name,
        scope=TUMOR_SCOPE,
        inputs=[name for name in SEQUENCES if name in inputs],
        preprocessing=["brain only", "1 mm resampling", "z-scoring inside the brain"],
        command=command,
        seed=seed,
        data=f"{sources} Fine-tuned from a model trained on: {parent_card.data}" if parent_card else sources,
        terms=TERMS,
        settings=localizer.settings.model_dump(mode="json") | {"parts_learned": parts_learned},
        figures={"validation": headline_figures(figures)},
    )
    metrics = {"format": RESULT_FORMAT, "validation": {"scope": card.scope, **figures}, "curves": curves}
    write_trained(out, card, localizer, metrics, checkpoints)
    return metrics


def _teaches_parts(case: PackedCase) -> bool:
    return "t1ce" in case.sequences and set(CORE_ONLY) <= set(case.regions) and len(case.target_points) > 0


def _starting_point(
    settings: LocalizerSettings, parent: Path | None, seed: int, device: str
) -> tuple[Localizer, ModelCard | None]:
    with seeded(seed):
        localizer = Localizer(settings.slowed(FINE_TUNING_RATE) if parent else settings)
    card = None
    if parent:
        trained, card = load_localizer(parent, "cpu")
        try:
            localizer.load_state_dict(trained.state_dict())
        except RuntimeError as error:
            raise InputError(
                "its networks differ from this preset's; use its own preset", about=parent
            ) from error
    return localizer.to(choose_device(device)), card
