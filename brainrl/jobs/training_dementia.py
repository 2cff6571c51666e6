"""The job that trains a dementia classifier."""

from pathlib import Path
from typing import Any

from brainrl.classify.dementia.cohort import load_cohort
from brainrl.classify.dementia.cross_validation import cross_validate
from brainrl.classify.dementia.labels import read_records
from brainrl.classify.dementia.results import SCOPE, SEQUENCE, TASK, DementiaColumns
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.dementia.training import DementiaTrainer
from brainrl.classify.image_cohort import cases_of
from brainrl.classify.results import TableSource
from brainrl.devices import choose_device
from brainrl.evaluate.dementia import cross_validation_metrics
from brainrl.imaging.cases import files_of
from brainrl.jobs.training import ModelTraining
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.rl.training import run_training
from brainrl.storage.files import Folder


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
) -> dict[str, Any]:
    """Cross-validate a preset, train it on everyone into the model folder `out`, and return its metrics.

    Args:
        data: Cases with a T1 volume or coronal slice. They need no mask.
        labels: A table of `case`, `diagnosis`, `age` and, for repeat visits, `patient`. By default,
            `cases.csv` in or beside `data`.
        hippocampus_model: The model that finds the crops, in place of the shipped one.
        credit: Whose data this is, for the model card.
    """
    settings, records = load_preset(TASK, preset, DementiaSettings), read_records(Path(data), labels, columns)
    job = ModelTraining(TASK, out, preset, seed, credit, progress)
    cohort = load_cohort(records, settings, hippocampus_model, device, progress)
    answers = cross_validate(cohort, settings, seed, choose_device(device), progress)
    metrics = cross_validation_metrics(cohort, answers, settings)
    run = job.start(
        settings, files_of(cases_of(records)), str(cohort.classes.tolist()), str(cohort.ages.tolist())
    )
    trainer = DementiaTrainer(settings, cohort.inputs, cohort.classes, seed, choose_device(device))
    curve = run_training(
        trainer,
        trainer.steps,
        stage="Training",
        seed=seed,
        checkpoint=run.checkpoints / "network.pt",
        progress=progress,
    )
    figures = metrics["cross_validation"]
    job.save(
        trainer.network,
        {**metrics, "warnings": [], "curves": {"network": curve}},  # The warnings name cases.
        counts="{dementia} with dementia, {control} controls".format(**cohort.counts),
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
