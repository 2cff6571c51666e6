"""The jobs that train a target's models into the folder `out`. Each returns what `metrics.json` holds there.

Patients are split into training and validation first. The same call resumes an interrupted run.
`steps_scale` multiplies the length of every stage, and `credit` says on the card whose data this is.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from torch import nn

from brainrl.bilateral.cases import are_slices, load_cases
from brainrl.bilateral.counterexamples import coronal_slices
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.settings import KINDS, preset_for
from brainrl.bilateral.training import train_model
from brainrl.devices import choose_device, device_of
from brainrl.errors import InputError
from brainrl.evaluate.bilateral import measure_sides
from brainrl.evaluate.lesions import measure_lesions
from brainrl.evaluate.outlines import measure_outlines
from brainrl.imaging.cases import Case, files_of, labelled_cases, list_cases, split_by_patient
from brainrl.imaging.datasets import load_case
from brainrl.imaging.reference import CORE_ONLY
from brainrl.imaging.synthetic.augment import PackedCase
from brainrl.jobs.evaluating_targets import outlined_cases
from brainrl.jobs.evaluation import Metrics
from brainrl.jobs.training import ModelTraining
from brainrl.localize.localizer import Localizer, load_localizer
from brainrl.localize.settings import LocalizerSettings
from brainrl.localize.training import train_localizer
from brainrl.messages import Message
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent, track
from brainrl.report import figures
from brainrl.results import RESULT_FORMAT
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.rl.training import Curve, seeded
from brainrl.segment.agent import Refiner
from brainrl.segment.episodes import EpisodeDataset
from brainrl.segment.model import require_volume_search
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.settings import SegmentSettings
from brainrl.segment.training import train_refiner
from brainrl.storage.files import Folder
from brainrl.storage.models import ModelCard, model_folder
from brainrl.targets import target_named
from brainrl.targets.target import Target
from brainrl.targets.tumor import TUMOR

FINE_TUNING_STEPS, FINE_TUNING_RATE = 0.1, 0.1


@falls_back_to_cpu
def train_lesions(
    data: Folder,
    out: Folder,
    *,
    target: str,
    preset: str | Path = "default",
    healthy: Folder | None = None,
    start_from: Path | str | None = None,
    seed: int = 0,
    steps_scale: float = 1.0,
    credit: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Train a localizer.

    Args:
        data: A folder of cases with masks or boxes. Boxes train the agents; masks the evidence network too.
        healthy: A folder of cases without lesions. Their masks are not read.
        start_from: A model folder, or "shipped", to fine-tune: a tenth of the steps and of the rate.
    """
    sought = target_named(target)
    settings = load_preset(target, preset, LocalizerSettings)
    is_shipped = start_from == "shipped"
    parent = None if start_from is None else model_folder(target, None if is_shipped else start_from)
    labelled, others = labelled_cases(data), list_cases(Path(healthy)) if healthy else []
    if settings.evidence and not parent and all(case.reference().suffix == ".json" for case in labelled):
        raise InputError(
            Message.of("has boxes but no masks, so it can only fine-tune a model; use {--start-from}"),
            about=data,
        )
    training, validation = split_by_patient(labelled)
    healthy_training, healthy_validation = split_by_patient(others) if others else ([], [])
    localizer, parent_card = _starting_point(sought, settings, parent, seed, device)
    job = ModelTraining(
        target, out, preset, seed, credit, progress, steps_scale=steps_scale, builds_on=parent,
        before_scale=["--healthy HEALTHY"] * bool(others),
        options=[f"--start-from {'shipped' if is_shipped else 'MODEL'}"] * bool(parent),
    )  # fmt: skip
    read = [*files_of([*labelled, *others]), *(sorted(parent.glob("*.*")) if parent else [])]
    run = job.start(localizer.settings, read, scale=FINE_TUNING_STEPS if parent else 1)

    packed = {
        case: PackedCase.of(load_case(case, tumor_free=case in others))
        for case in track([*labelled, *others], "Reading cases", progress)
    }
    learned = [packed[one] for one in training + healthy_training]
    held_out = [packed[one] for one in validation + healthy_validation]
    curves = train_localizer(localizer, learned, held_out, run)
    measured = measure_lesions(localizer.eval(), validation, healthy_validation, progress)
    inputs = {name for case in learned for name in case.sequences}.union(
        parent_card.inputs if parent_card else ()
    )
    parts_learned = any(map(_teaches_parts, learned)) or bool(
        parent_card and parent_card.settings.get("parts_learned", True)
    )
    return _save(
        job, sought, localizer, inputs, measured, curves,
        counts=f"{len(learned)} for training, {len(held_out)} for validation",
        earlier_data=parent_card.data if parent_card else "",
        settings=localizer.settings.model_dump(mode="json") | {"parts_learned": parts_learned},
        figures={"validation": figures.headline_figures(measured)},
    )  # fmt: skip


@falls_back_to_cpu
def train_bilateral(
    data: Folder,
    out: Folder,
    *,
    target: str,
    preset: str | Path = "default",
    volumes: Folder | None = None,
    seed: int = 0,
    steps_scale: float = 1.0,
    credit: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Train a model that finds and outlines both sides.

    Args:
        data: Cases with a mask (1 left, 2 right). All are volumes, or all are coronal slices, and the model
            then reads that kind.
        volumes: Labelled volumes, from which a slice model learns the other levels of the brain.
    """
    sought = target_named(target)
    cases = labelled_cases(data)
    extra = labelled_cases(volumes) if volumes else []
    (training, validation), is_2d = split_by_patient(cases), are_slices(sought, cases)
    if extra and not is_2d:
        raise InputError(f"--volumes adds slices to a slice model, and {data} holds volumes itself")
    settings, options = preset_for(sought, preset, is_2d), ["--volumes VOLUMES"] * bool(extra)
    job = ModelTraining(target, out, preset, seed, credit, progress, steps_scale=steps_scale, options=options)
    run = job.start(settings, files_of([*cases, *extra]))

    learned, held_out = (load_cases(sought, part, is_2d, progress) for part in (training, validation))
    if not any(case.labels.any() for case in held_out):
        raise InputError(
            f"no case that is held out to validate has a {target}; add more", about=validation[0]
        )
    with seeded(seed):
        model = BilateralModel(settings, sought).to(choose_device(device))
    model.mean_box.fit(learned, sought.labels)
    validation_patients = {case.patient for case in validation}
    for case in extra:
        slices = coronal_slices(load_cases(sought, [case], False, silent)[0])
        (held_out if case.patient in validation_patients else learned).extend(slices)
    curves = train_model(model, learned, held_out, run)
    measured = measure_sides(model.eval(), validation, progress)
    counts = f"{len(training)} {KINDS[is_2d]} to train, {len(validation)} to validate"
    return _save(
        job, sought, model, sought.sequences, measured, curves,
        counts=counts + f", and slices of {len(extra)} volumes" * bool(extra),
        settings=settings.model_dump(mode="json"),
        figures={"validation": figures.bilateral_figures(measured, target)},
    )  # fmt: skip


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
) -> Metrics:
    """Train the agent that refines a tumor's outline.

    Args:
        data: A folder of cases with masks: each teaches only the regions that it knows.
        tumor_model: The model whose findings the validation starts from, in place of the shipped one.
    """
    settings = load_preset("segment", preset, SegmentSettings)
    searcher = model_folder(TUMOR.name, tumor_model)
    job = ModelTraining(
        "segment", out, preset, seed, credit, progress, steps_scale=steps_scale, builds_on=searcher
    )
    training, validation = split_by_patient(outlined_cases(data))
    localizer, _ = load_localizer(tumor_model, device)
    require_volume_search(localizer)
    run = job.start(settings, files_of(training))

    learned = _with_tumor(training, "training", progress)
    held_out = _with_tumor(validation, "validation", progress)
    with seeded(seed):
        agent = Refiner(settings.widths).to(device_of(localizer))
    curves = train_refiner(agent, EpisodeDataset(learned, settings), EpisodeDataset(held_out, settings), run)
    pipeline = SegmentationPipeline(TUMOR, agent, settings.chain, localizer.settings.parts_learned)
    measured = measure_outlines(localizer, pipeline, validation, seed, progress)
    return _save(
        job, TUMOR, agent, {name for case in learned for name in case.sequences}, measured, curves,
        counts=f"{len(training)} to train, {len(validation)} to validate",
        settings=settings.model_dump(mode="json"),
        figures={"validation_dice": figures.dice_figures(measured["stages"])},
    )  # fmt: skip


def _save(
    job: ModelTraining,
    target: Target,
    network: nn.Module,
    sequences: Collection[str],
    measured: Metrics,
    curves: dict[str, Curve],
    **card: Any,
) -> Metrics:
    del measured["cases"]  # A model folder is passed on to others, and case names can name patients.
    metrics = {"format": RESULT_FORMAT, "validation": {"scope": target.scope, **measured}, "curves": curves}
    inputs = [name for name in target.sequences if name in sequences]
    preprocessing = ["brain only", "1 mm resampling", "z-scoring inside the brain"]
    job.save(network, metrics, scope=target.scope, inputs=inputs, preprocessing=preprocessing, **card)
    return metrics


def _teaches_parts(case: PackedCase) -> bool:
    return "t1ce" in case.sequences and set(CORE_ONLY) <= set(case.regions) and len(case.target_points) > 0


def _starting_point(
    target: Target, settings: LocalizerSettings, parent: Path | None, seed: int, device: str
) -> tuple[Localizer, ModelCard | None]:
    with seeded(seed):
        localizer = Localizer(settings.slowed(FINE_TUNING_RATE) if parent else settings, target)
    card = None
    if parent:
        trained, card = load_localizer(parent, "cpu", target)
        try:
            localizer.load_state_dict(trained.state_dict())
        except RuntimeError as error:
            raise InputError(
                "its networks differ from this preset's; use its own preset", about=parent
            ) from error
    return localizer.to(choose_device(device)), card


def _with_tumor(listed: list[Case], role: str, progress: Progress) -> list[PackedCase]:
    packed = (PackedCase.of(load_case(case)) for case in track(listed, f"Reading {role} cases", progress))
    cases = [case for case in packed if len(case.target_points)]
    if not cases:
        raise InputError(f"no {role} case has a tumor in its mask")
    return cases
