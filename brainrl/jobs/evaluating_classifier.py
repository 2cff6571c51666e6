"""The job that measures a grade or survival classifier beside its baselines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.classify.baselines import not_installed
from brainrl.classify.cohort import Cohort
from brainrl.classify.cross_validation import AGENT, Method, cross_validate
from brainrl.classify.leakage import patient_numbers
from brainrl.classify.pipeline import Samples
from brainrl.classify.results import CLASSES, SCOPE, Columns, TableSource
from brainrl.classify.settings import ClassifierSettings
from brainrl.classify.stored import StoredModel, checked_task, load_model
from brainrl.evaluate.class_comparison import compared
from brainrl.evaluate.class_scores import Scorer
from brainrl.jobs.classifier_data import LabelledData
from brainrl.jobs.evaluation import Measured, run_evaluation
from brainrl.measure.radiomics.parameter_files import ParameterSource
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.report.classifier_plots import write_plots
from brainrl.report.classifier_tables import report_text
from brainrl.results import RESULT_FORMAT
from brainrl.storage.files import Folder
from brainrl.storage.tables.files import write_table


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
) -> dict[str, Any]:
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
    source = LabelledData.load(task, data, labels, columns, only, segment, progress)

    def measure() -> Measured:
        if stored:
            evaluation = _held_out(stored, source.for_model(stored))
        else:
            cohort = source.for_training(settings, params, sequence)
            evaluation = cross_validated(
                Samples.of(cohort, settings), cohort, settings, seed, ablation, progress
            )

        def write(folder: Path) -> None:
            evaluation.write(folder)
            write_table(folder / "predictions.csv", evaluation.predictions)

        return evaluation.metrics, write

    return run_evaluation(out, measure, source.inputs)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`probabilities` are [repeat, row, class]. `details` are further columns for `predictions.csv`."""

    cohort: Cohort
    probabilities: dict[Method, np.ndarray]
    metrics: dict[str, Any]
    details: dict[str, list[Any]]

    @property
    def predictions(self) -> dict[str, list[Any]]:
        names, first = CLASSES[self.cohort.task], self.probabilities[AGENT][0]
        return {
            "case": self.cohort.cases,
            "prediction": [names[one] for one in first.argmax(axis=1)],
            **{f"p_{name}": column for name, column in zip(names, first.T.tolist(), strict=True)},
            "truth": [names[one] for one in self.cohort.outcomes.classes],
            **self.details,
        }

    def write(self, folder: Path) -> None:
        """The figures and plots. None of them names a patient."""
        shown = {
            name or "agent": one[0]
            for (section, name), one in self.probabilities.items()
            if section in ("agent", "baselines")
        }
        write_plots(self.cohort.outcomes.classes, shown, self.metrics, folder)
        (folder / "report.md").write_text(report_text(self.metrics), encoding="utf-8")


def cross_validated(
    samples: Samples,
    cohort: Cohort,
    settings: ClassifierSettings,
    seed: int,
    ablation: bool,
    progress: Progress,
) -> Evaluation:
    found = cross_validate(samples, cohort, settings, seed, ablation, progress)
    metrics = _metrics(
        cohort, samples.patients, found.probabilities, "cross_validation", settings.agent.balanced
    )
    metrics["cross_validation"] |= {
        "folds": int(found.folds.max()) + 1,
        "repeats": settings.repeats,
        "seed": seed,
    }
    metrics |= {
        "features": samples.names,
        "left_out_columns": cohort.left_out,
        "not_installed": not_installed(),
    }
    if settings.selection.optimizers:
        metrics["folds_that_selected"] = dict(
            Counter(name for names in found.selected for name in names).most_common()
        )
    if settings.augment != "none" and cohort.augment is None:
        metrics["warnings"].append("augmentation needs images, so this table is used as it is")
    if settings.use_age and np.isnan(cohort.ages).all():
        metrics["warnings"].append("no age was found, so none is used; name its column `age`")
    return Evaluation(cohort, found.probabilities, metrics, {"fold": (found.folds[0] + 1).tolist()})


def _held_out(stored: StoredModel, cohort: Cohort) -> Evaluation:
    features = stored.features(cohort.measured, cohort.ages)
    majority = np.eye(len(stored.classes))[np.full(len(features), np.argmax(stored.settings.class_shares))]
    probabilities = {
        AGENT: stored.model.probabilities(features)[None],
        ("baselines", "majority_class"): majority[None],
    }
    if stored.age_model:
        probabilities["baselines", "age_alone"] = stored.age_model.probabilities(cohort.ages)[None]
    patients = patient_numbers(cohort.patients or cohort.cases, features)
    metrics = _metrics(cohort, patients, probabilities, "held_out", stored.settings.agent.balanced)
    far = stored.model.is_far(features)
    metrics |= {"models": {cohort.task: stored.card.summary}, "far_from_training": int(far.sum())}
    if stored.settings.class_names != cohort.outcomes.names:
        learned, given = (
            " and ".join(names) for names in (stored.settings.class_names, cohort.outcomes.names)
        )
        metrics["warnings"].append(f"the model learned {learned}, and is scored against {given}")
    return Evaluation(cohort, probabilities, metrics, {"far_from_training": far.tolist()})


def _metrics(
    cohort: Cohort,
    patients: np.ndarray,
    probabilities: dict[Method, np.ndarray],
    protocol: str,
    balanced: bool,
) -> dict[str, Any]:
    outcomes, names = cohort.outcomes, CLASSES[cohort.task]
    scorer = Scorer(outcomes.classes, patients, outcomes.days, outcomes.died)
    others = {method: one for method, one in probabilities.items() if method != AGENT}
    return {
        "format": RESULT_FORMAT,
        "scope": SCOPE,
        "task": cohort.task,
        "class_names": dict(zip(names, outcomes.names, strict=True)),
        "patients": {name: len(set(patients[outcomes.classes == one])) for one, name in enumerate(names)},
        "rows": len(patients),
        "equal_priors": balanced,
        protocol: scorer.summary(probabilities[AGENT], names),
        **compared(scorer, probabilities[AGENT], others, names),
        "warnings": list(cohort.warnings),
    }
