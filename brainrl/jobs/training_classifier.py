"""The job that trains a grade or survival model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.classify.cohort import AGE, Cohort
from brainrl.classify.estimator import STAGE
from brainrl.classify.measuring import origin_of
from brainrl.classify.pipeline import Samples, fit_age_model, fit_model, select, with_copies
from brainrl.classify.results import SCOPE, Columns, TableSource
from brainrl.classify.selection import Selection
from brainrl.classify.settings import ClassifierSettings
from brainrl.classify.stored import CardSettings, card_figures, checked_task, model_weights
from brainrl.jobs.classifier_data import LabelledData
from brainrl.jobs.evaluating_classifier import cross_validated
from brainrl.jobs.training import ModelTraining
from brainrl.measure.radiomics.parameter_files import ParameterSource
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.report.classifier_plots import write_convergence
from brainrl.storage.files import Folder

_PREPARATIONS = {
    "brain": ["1 mm resampling", "z-scoring inside the brain, times 100"],
    "isotropic": ["1 mm resampling"],
}


def train_classifier(
    task: str,
    data: TableSource,
    out: Folder,
    *,
    preset: str | Path = "default",
    labels: TableSource | None = None,
    columns: Columns | None = None,
    only: Sequence[str] = (),
    params: ParameterSource | None = None,
    sequence: str | None = None,
    segment: bool = False,
    seed: int = 0,
    credit: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train a model on all patients into the model folder `out`, and return what `metrics.json` holds there.

    Its figures, under `cross_validation`, come from training it again without each fold of the patients.
    `progress` gets the learning curves as the `metrics` of the stage `training`: `step`, `loss`, `epsilon`,
    `episode_reward` and, now and then, `training_accuracy` and `validation_accuracy`.

    Args:
        task: `grade` or `survival`.
        data: A table of features and outcomes, as a file or as columns, or a folder or table of cases.
        labels: A second table with outcomes and ages, joined by case. For a folder, `cases.csv`.
        columns: Other names for the columns `case`, `grade`, `survival_days`, `event` and `age`.
        only: Use only the rows that meet these conditions, each `COLUMN=VALUE` or `COLUMN!=VALUE`.
        params: The pyradiomics settings that made the table, or with which to measure the images.
        sequence: The sequence that the table describes, or the only one to measure.
        segment: Segment every case, even one that has a mask.
        credit: Whose data this is, for the model card.

    Raises:
        InputError: If a column is missing, a class is absent, or a cell or an image cannot be used.
    """
    settings = load_preset(checked_task(task), preset, ClassifierSettings)
    job = ModelTraining(task, out, preset, seed, credit, progress)
    source = LabelledData.load(task, data, labels, columns, only, segment, progress)
    cohort = source.for_training(settings, params, sequence)
    samples, classes = Samples.of(cohort, settings), cohort.outcomes.classes
    training = with_copies(samples, cohort, settings, progress)
    names, selections = select(training, cohort, settings, seed, progress)
    model, curve = fit_model(training.only(names), settings.agent, seed, progress)
    age_model = (
        fit_age_model(cohort.ages, classes, 3, settings.agent.balanced) if task == "survival" else None
    )
    evaluation = cross_validated(samples, cohort, settings, seed, False, progress)
    metrics = evaluation.metrics
    metrics |= {
        "curves": {STAGE: curve},
        "selection": {name: _steps(one) for name, one in selections.items()},
    }
    stored = CardSettings(
        features=names,
        class_names=cohort.outcomes.names,
        class_shares=(np.bincount(classes) / len(classes)).tolist(),
        recipe=cohort.recipe,
        agent=settings.agent,
        novelty_limit=model.novelty_limit,
        median_age=age_model.median if age_model else None,
    )
    counts = ", ".join(
        f"{count} {metrics['class_names'][name]}" for name, count in metrics["patients"].items()
    )

    def write_more(folder: Path) -> None:
        evaluation.write(folder)
        if selections:
            write_convergence(metrics["selection"], folder / "convergence.png")

    job.save(
        model_weights(model, age_model),
        metrics,
        counts=counts,
        write_more=write_more,
        input_files=source.inputs,
        scope=SCOPE,
        inputs=_inputs(names, cohort),
        preprocessing=[*_PREPARATIONS.get(cohort.recipe.preparation, []), "radiomics", "normal scores"],
        settings=stored.model_dump(mode="json"),
        figures={"Cross-validated on its training data": card_figures(metrics["cross_validation"])},
    )
    return metrics


def _inputs(names: list[str], cohort: Cohort) -> list[str]:
    return list(
        dict.fromkeys(name if name == AGE else origin_of(name, cohort.recipe)[0] or "table" for name in names)
    )


def _steps(selection: Selection) -> dict[str, Any]:
    """How many features each step left, and how the optimizers converged."""
    masks = {**selection.by_optimizer, "vote": selection.voted, "shap": selection.kept}
    return {
        "features": {"all": len(selection.kept)} | {name: int(mask.sum()) for name, mask in masks.items()},
        "convergence": {name: errors.round(5).tolist() for name, errors in selection.convergence.items()},
    }
