"""The jobs that train and evaluate dementia models."""

from functools import partial
from pathlib import Path

from brainrl.classify.cross_validation import OWN
from brainrl.classify.dementia.cohort import load_cohort
from brainrl.classify.dementia.predicting import load_dementia
from brainrl.classify.dementia.results import CLASSES, SCOPE, SEQUENCE, TASK, DementiaColumns
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.dementia.training import DementiaTrainer, cross_validate_network
from brainrl.classify.image_cohort import case_records, cases_of
from brainrl.errors import InputError
from brainrl.evaluate.class_comparison import ClassEvaluation
from brainrl.imaging.cases import files_of
from brainrl.jobs.classifier_models import write_figures
from brainrl.jobs.evaluation import Measured, Metrics, run_evaluation
from brainrl.jobs.training import ModelTraining
from brainrl.papers.dementia_networks import PretrainedFeatures
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.rl.training import run_training
from brainrl.storage.files import Folder
from brainrl.storage.tables import TableSource

_ABOUT: Metrics = {
    "scope": SCOPE,
    "method": "network",
    "class_names": {name: name for name in CLASSES},
    "equal_priors": True,
}


@falls_back_to_cpu
def train_dementia(
    data: Folder,
    out: Folder,
    *,
    preset: str | Path = "default",
    labels: TableSource | None = None,
    columns: DementiaColumns | None = None,
    hippocampus_model: Path | str | None = None,
    seed: int = 0,
    credit: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Cross-validate a preset, train it on everyone into the model folder `out`, and return its metrics.

    Args:
        data: Cases with a T1 volume or coronal slice. They need no mask.
        labels: A table of `case`, `diagnosis`, `age` and, for repeat visits, `patient`. By default,
            `cases.csv` in or beside `data`.
        hippocampus_model: The model that finds the crops, in place of the shipped one.
        credit: Whose data this is, for the model card.
    """
    settings, records = load_preset(TASK, preset, DementiaSettings), case_records(Path(data), labels, columns)
    job = ModelTraining(TASK, out, preset, seed, credit, progress)
    cohort = load_cohort(records, settings, hippocampus_model, device, progress)
    found = cross_validate_network(cohort, settings, seed, device, progress)
    metrics = ClassEvaluation.of_folds(cohort, found, **_ABOUT).metrics
    labelling = str(cohort.classes.tolist()), str(cohort.ages.tolist())
    checkpoint = job.start(settings, files_of(cases_of(records)), *labelling).checkpoints / "network.pt"
    trainer = DementiaTrainer(settings, cohort.inputs, cohort.classes, seed, device)
    curve = run_training(
        trainer, trainer.steps, stage="Training", seed=seed, checkpoint=checkpoint, progress=progress
    )
    figures = metrics["cross_validation"]
    job.save(
        trainer.network,
        {**metrics, "warnings": [], "curves": {"network": curve}},  # The warnings name cases.
        counts="{dementia} with dementia, {control} controls".format(**cohort.patient_counts),
        scope=SCOPE,
        inputs=[SEQUENCE, *["age"] * settings.uses_age],
        preprocessing=["brain only", "affine alignment to the template", "crops around the agent's boxes"],
        settings=settings.model_dump(mode="json"),
        figures={
            "accuracy": "Cross-validated on {n} people: balanced accuracy {balanced_accuracy:.2f}, "
            "AUC {auc:.2f} (95% interval {0:.2f} to {1:.2f}).".format(*figures["ci95"]["auc"], **figures),
            "baseline_auc": {name: one["auc"] for name, one in metrics["baselines"].items()},
            "oldest_age": float(cohort.ages.max()) if settings.uses_age else None,
        },
    )
    return metrics


@falls_back_to_cpu
def evaluate_dementia(
    data: Folder,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    preset: str | Path = "default",
    labels: TableSource | None = None,
    columns: DementiaColumns | None = None,
    hippocampus_model: Path | str | None = None,
    pretrained: str | None = None,
    repeats: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Metrics:
    """Cross-validate a preset beside its baselines, or test a trained model. Writes `metrics.json` and plots.

    If every case has a mask, the agent's crop is also compared with the reference crop.

    Args:
        model: Test this model folder, or "shipped", and train nothing.
        pretrained: Add this pretrained image network as a baseline: a folder, or a name on Hugging Face.
        repeats: Cross-validate so many times, in place of the preset's number.
    """
    if model and pretrained:
        raise InputError("--pretrained is a baseline of cross-validation, so it does not go with --model")
    network = load_dementia(None if model == "shipped" else model, device)[0] if model else None
    settings = network.settings if network else load_preset(TASK, preset, DementiaSettings)
    settings = settings.model_copy(update={"repeats": max(repeats or settings.repeats, 1)})
    records = case_records(Path(data), labels, columns)
    features = PretrainedFeatures(pretrained) if pretrained else None

    def measure() -> Measured:
        cohort = load_cohort(records, settings, hippocampus_model, device, progress, not network)
        found = cross_validate_network(cohort, settings, seed, device, progress, features, bool(network))
        if network:
            answers = {OWN: network.probabilities(cohort.inputs)[None], **found.probabilities}
            evaluation = ClassEvaluation.of(cohort, answers, "held_out", **_ABOUT)
        else:
            evaluation = ClassEvaluation.of_folds(cohort, found, **_ABOUT)
        return evaluation.metrics, partial(write_figures, evaluation)

    return run_evaluation(out, measure, records.files)
