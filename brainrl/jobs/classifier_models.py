"""The jobs that train and evaluate grade and survival models."""

from collections.abc import Sequence
from pathlib import Path

from brainrl.classify.baselines import fit_age_model
from brainrl.classify.cross_validation import OWN
from brainrl.classify.estimator import STAGE
from brainrl.classify.labelled_data import held_out_cohort, read_records, training_cohort
from brainrl.classify.pipeline import by_source, fit_model, training_set
from brainrl.classify.results import SCOPE, Columns
from brainrl.classify.settings import ClassifierSettings
from brainrl.classify.stored import card_figures, checked_task, for_storing, load_model
from brainrl.evaluate.class_comparison import ClassEvaluation
from brainrl.evaluate.classifiers import cross_validated, held_out
from brainrl.jobs.classifying import case_outliner
from brainrl.jobs.evaluation import Measured, Metrics, run_evaluation
from brainrl.jobs.training import ModelTraining
from brainrl.measure.radiomics.parameter_files import ParameterSource
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.report.classifier_plots import write_convergence, write_plots
from brainrl.report.classifier_tables import own_name, report_text
from brainrl.storage.files import Folder
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.files import write_table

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
) -> Metrics:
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
    records, outline = read_records(task, data, labels, columns, only), case_outliner(segment, progress)
    cohort = training_cohort(task, records, settings, outline, progress, params, sequence)
    training, selections = training_set(cohort, settings, seed, progress)
    model, curve = fit_model(training, settings.agent, seed, progress)
    age_model = fit_age_model(cohort, settings.agent.balanced) if task == "survival" else None
    evaluation = cross_validated(cohort, settings, seed, False, progress)
    metrics = evaluation.metrics
    metrics |= {
        "curves": {STAGE: curve},
        "selection": {name: one.to_json() for name, one in selections.items()},
    }

    def write_more(folder: Path) -> None:
        write_figures(evaluation, folder)
        if selections:
            write_convergence(metrics["selection"], folder / "convergence.png")

    weights, card_settings = for_storing(model, age_model, cohort, settings.agent)
    job.save(
        weights,
        metrics,
        counts=", ".join(
            f"{count} {cohort.class_names[name]}" for name, count in metrics["patients"].items()
        ),
        write_more=write_more,
        input_files=records.files,
        scope=SCOPE,
        inputs=list(by_source(training)),
        preprocessing=[*_PREPARATIONS.get(cohort.recipe.preparation, []), "radiomics", "normal scores"],
        settings=card_settings,
        figures={"Cross-validated on its training data": card_figures(metrics["cross_validation"])},
    )
    return metrics


def evaluate_classifier(
    task: str,
    data: TableSource,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    preset: str | Path = "default",
    labels: TableSource | None = None,
    columns: Columns | None = None,
    only: Sequence[str] = (),
    params: ParameterSource | None = None,
    sequence: str | None = None,
    segment: bool = False,
    ablation: bool = False,
    repeats: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Metrics:
    """Cross-validate a preset on `data`, or test a trained `model` on it. Returns what `metrics.json` holds.

    The agent's figures are under `cross_validation` or, with `model`, under `held_out`. `baselines` has
    those of the other methods on the same patients. The arguments not named here are `train_classifier`'s.

    Args:
        out: Where to write `metrics.json`, `report.md`, `predictions.csv` and the plots.
        model: A model folder, or "shipped". Nothing is trained.
        ablation: Also train the five simpler Q-networks.
        repeats: Cross-validate so many times, on different folds, in place of the preset's number.
    """
    settings = load_preset(checked_task(task), preset, ClassifierSettings)
    settings = settings.model_copy(update={"repeats": max(repeats, 1)}) if repeats else settings
    stored = None if model is None else load_model(task, None if model == "shipped" else model)
    records, outline = read_records(task, data, labels, columns, only), case_outliner(segment, progress)

    def measure() -> Measured:
        if stored:
            evaluation = held_out(stored, held_out_cohort(stored, records, outline, progress))
        else:
            cohort = training_cohort(task, records, settings, outline, progress, params, sequence)
            evaluation = cross_validated(cohort, settings, seed, ablation, progress)

        def write(folder: Path) -> None:
            write_figures(evaluation, folder)
            write_table(folder / "predictions.csv", evaluation.predictions)

        return evaluation.metrics, write

    return run_evaluation(out, measure, records.files)


def write_figures(evaluation: ClassEvaluation, folder: Path) -> None:
    """The plots and `report.md`, of a dementia model too."""
    methods, metrics = evaluation.probabilities, evaluation.metrics
    shown = {name: one[0] for (section, name), one in methods.items() if section == "baselines"}
    write_plots(evaluation.cohort.classes, {own_name(metrics): methods[OWN][0], **shown}, metrics, folder)
    (folder / "report.md").write_text(report_text(metrics), encoding="utf-8")
