"""The jobs that estimate grade or survival for a table, or for a folder of cases."""

from pathlib import Path
from typing import Any, cast

import numpy as np

from brainrl.classify.cohort import listed
from brainrl.classify.portable import lacks_true_zero
from brainrl.classify.records import Records
from brainrl.classify.results import Columns, TablePrediction, TableSource
from brainrl.classify.stored import StoredModel, checked_task, load_model
from brainrl.classify.table_features import read_measured
from brainrl.cohorts.results import JobName
from brainrl.errors import InputError
from brainrl.files import Folder, staged_output, write_json
from brainrl.jobs.classifying import FAR, SHIFTED
from brainrl.jobs.cohorts import predictions_of, run_cohort
from brainrl.jobs.extracting import input_paths
from brainrl.progress import Progress, Update, silent
from brainrl.tables.files import write_table
from brainrl.tables.table import Table


def classify_table(
    task: str,
    table: TableSource,
    out: Folder | None = None,
    *,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    model: Path | str | None = None,
    progress: Progress = silent,
) -> TablePrediction:
    """Estimate the class of every row of a table of features.

    `labels` is a second table, joined by case, that may hold the ages. `out` gets `predictions.csv` and
    `result.json`.
    """
    stored = load_model(checked_task(task), model)
    progress(Update("prediction"))
    records = Records.of(
        Table.load(table), None if labels is None else Table.load(labels), columns or Columns()
    )
    if stored.uses_age:
        records.need("age")
    measured = read_measured(records.table, stored.columns, stored.settings.recipe)
    cases, ages = np.array(records.cases), records.ages()
    features = stored.features(measured, ages)
    shifted = np.broadcast_to(lacks_true_zero(stored.model.names, measured), len(cases))
    empty = np.isnan(list(measured.values())).all(axis=0) if measured else np.isnan(ages)
    features[shifted | empty] = np.nan
    causes = {
        f"not classified, {SHIFTED}": shifted,
        "not classified, has no feature values": empty,
        "no age, so the median age stands in": np.isnan(ages) & ~empty & stored.uses_age,
    }
    warnings = [f"{listed(cases[rows].tolist())}: {cause}" for cause, rows in causes.items() if rows.any()]
    result = _rows_predicted(stored, cases.tolist(), features, ages, warnings)
    progress(Update("prediction", 1))
    return _written(result, out, [table, labels])


def classify_cohort(
    task: str,
    data: Folder,
    out: Folder | None = None,
    *,
    mask_pattern: str | None = None,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> TablePrediction:
    """`run_cohort` for grade or survival, with the result as the table that `predictions.csv` holds.

    `mask_pattern`, such as `*_seg.nii.gz`, finds each case's mask in its folder, and `seg` takes the case's
    own reference. Ages come from `labels`, the table, or a `cases.csv` in or beside the folder. A case that
    fails gets a warning, and the others go on.
    """
    result = run_cohort(
        cast(JobName, checked_task(task)), data, out, mask_pattern=mask_pattern, labels=labels,
        columns=columns, model=model, device=device, workers=workers, scheduler=scheduler, progress=progress,
    )  # fmt: skip
    predictions = predictions_of(result)
    if len(result.failed) == len(result.cases):
        raise InputError(f"no case could be classified; {predictions.warnings[0]}")
    return predictions


def _rows_predicted(
    stored: StoredModel, cases: list[str], features: np.ndarray, ages: np.ndarray, warnings: list[str]
) -> TablePrediction:
    """A row without any feature gets no prediction."""
    usable = ~np.isnan(features).all(axis=1)
    probabilities = np.where(usable[:, None], stored.model.probabilities(features), np.nan)
    far = stored.model.is_far(features) & usable
    answers = np.where(usable, np.take(stored.classes, probabilities.argmax(axis=1)), "").tolist()
    columns: dict[str, list[Any]] = {"case": cases, "prediction": answers}
    columns |= {f"p_{name}": one for name, one in zip(stored.classes, probabilities.T.tolist(), strict=True)}
    columns["prediction_name"] = [stored.class_names.get(answer, "") for answer in answers]
    columns["far_from_training"] = far.tolist()
    if (age_only := stored.age_only(ages)) is not None:
        columns |= {
            f"age_only_p_{name}": one for name, one in zip(stored.classes, age_only.T.tolist(), strict=True)
        }
    if far.any():
        warnings = [*warnings, f"{listed(np.compress(far, cases).tolist())}: {FAR}"]
    card = stored.card
    return TablePrediction(
        card.task,
        columns,
        stored.class_names,
        stored.accuracy,
        {card.task: card.summary},
        warnings,
        card.scope,
    )


def _written(result: TablePrediction, out: Folder | None, inputs: list[Any]) -> TablePrediction:
    if out is not None:
        with staged_output(Path(out), input_paths(inputs)) as staging:
            write_table(staging / "predictions.csv", result.columns)
            write_json(staging / "result.json", result.to_json())
    return result
