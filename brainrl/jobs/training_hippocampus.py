"""The job that trains a hippocampus model."""

from pathlib import Path
from typing import Any

from brainrl.bilateral.cases import load_cases
from brainrl.bilateral.counterexamples import coronal_slices
from brainrl.bilateral.images import SEQUENCE, is_single_slice, load_t1
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.results import SCOPE
from brainrl.bilateral.settings import KINDS, TASK, preset_for
from brainrl.bilateral.training import train_model
from brainrl.devices import choose_device
from brainrl.errors import InputError
from brainrl.imaging.cases import files_of, list_cases, split_by_patient
from brainrl.jobs.evaluating_hippocampus import measure
from brainrl.jobs.trained_models import write_trained
from brainrl.progress import Progress, silent
from brainrl.report.bilateral_tables import headline_figures
from brainrl.results import RESULT_FORMAT
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.rl.training import TrainingRun, checkpoint_folder, seeded
from brainrl.storage.files import Folder
from brainrl.storage.models import TERMS, ModelCard, check_model_folder, training_command


@falls_back_to_cpu
def train_hippocampus(
    data: Folder,
    out: Folder,
    *,
    preset: str | Path = "default",
    volumes: Folder | None = None,
    seed: int = 0,
    steps_scale: float = 1.0,
    credit: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train a model into the folder `out`, and return what `metrics.json` holds there.

    Patients are split into training and validation first. The same call resumes an interrupted run.

    Args:
        data: Cases with a T1 and a mask (1 left, 2 right). All are volumes, or all are coronal slices, and
            the model then reads that kind.
        volumes: Labelled volumes, from which a slice model learns the other levels of the brain.
        steps_scale: Multiplies the length of every stage.
        credit: Whose data this is, for the model card.
    """
    out, cases, extra = Path(out), list_cases(Path(data)), list_cases(Path(volumes)) if volumes else []
    for case in [*cases, *extra]:
        case.reference()  # A missing reference should fail now, not after minutes.
    training, validation = split_by_patient(cases)
    is_2d = is_single_slice(load_t1(cases[0].study).reference.grid)
    if extra and not is_2d:
        raise InputError(f"--volumes adds slices to a slice model, and {data} holds volumes itself")
    settings = preset_for(preset, is_2d)
    command = training_command(TASK, preset, seed, steps_scale) + " --volumes VOLUMES" * bool(extra)
    check_model_folder(out, command)
    checkpoints = checkpoint_folder(out, [command, settings.model_dump_json()], files_of([*cases, *extra]))

    learned, held_out = (load_cases(part, is_2d, progress) for part in (training, validation))
    if not any(case.labels.any() for case in held_out):
        raise InputError(
            "no case that is held out to validate has a hippocampus; add more", about=validation[0]
        )
    with seeded(seed):
        model = BilateralModel(settings).to(choose_device(device))
    model.mean_box.fit(learned)
    validation_patients = {case.patient for case in validation}
    for case in extra:
        (held_out if case.patient in validation_patients else learned).extend(
            coronal_slices(load_cases([case], False, silent)[0])
        )
    curves = train_model(model, learned, held_out, TrainingRun(checkpoints, seed, steps_scale, progress))
    figures = measure(model.eval(), validation, progress)
    del figures["cases"]  # A model folder is passed on to others, and case names can name patients.

    counts = f"{len(training)} {KINDS[is_2d]} to train, {len(validation)} to validate"
    counts += f", and slices of {len(extra)} volumes" * bool(extra)
    card = ModelCard(
        task=TASK,
        name=out.resolve().name,
        scope=SCOPE,
        inputs=[SEQUENCE],
        preprocessing=["brain only", "1 mm resampling", "z-scoring inside the brain"],
        command=command,
        seed=seed,
        data=f"{credit or 'Cases of the user'} ({counts}).",
        terms=TERMS,
        settings=settings.model_dump(mode="json"),
        figures={"validation": headline_figures(figures)},
    )
    metrics = {"format": RESULT_FORMAT, "validation": {"scope": card.scope, **figures}, "curves": curves}
    write_trained(out, card, model, metrics, checkpoints)
    return metrics
