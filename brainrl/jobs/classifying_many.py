"""The jobs that estimate grade or survival for a table, or for a folder of cases."""

from pathlib import Path
from typing import Any, cast

import numpy as np

from brainrl.classify.portable import lacks_true_zero
from brainrl.classify.records import Records
from brainrl.classify.results import Columns, TablePrediction, TableSource
from brainrl.classify.stored import StoredModel, checked_task, load_model
from brainrl.classify.table_features import read_measured
from brainrl.cohorts.results import JobName
from brainrl.errors import InputError
from brainrl.jobs.classifying import FAR, SHIFTED
from brainrl.jobs.cohorts import predictions_of, reasons_listed, run_cohort, write_predictions
from brainrl.jobs.extracting import input_paths
from brainrl.progress import Progress, Update, silent
from brainrl.storage.files import Folder
from brainrl.storage.staging import staged_output
from brainrl.storage.tables.table import Table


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
    causes = {
        f"the case {SHIFTED}": shifted,
        "the case has no feature values": empty,
        "the case has no age, which this model needs": np.isnan(ages) & stored.uses_age,
        FAR: stored.model.is_far(features),
    }
    reasons = np.select(list(causes.values()), list(causes), "")
    result = _rows_predicted(stored, cases.tolist(), features, ages, reasons)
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
    stored: StoredModel, cases: list[str], features: np.ndarray, ages: np.ndarray, reasons: np.ndarray
) -> TablePrediction:
    """A row with a reason gets no estimate."""
    usable = reasons == ""
    probabilities = np.where(usable[:, None], stored.model.probabilities(features), np.nan)
    answers = np.where(usable, np.take(stored.classes, probabilities.argmax(axis=1)), "").tolist()
    columns: dict[str, list[Any]] = {"case": cases, "prediction": answers}
    columns |= {f"p_{name}": one for name, one in zip(stored.classes, probabilities.T.tolist(), strict=True)}
    columns["prediction_name"] = [stored.class_names.get(answer, "") for answer in answers]
    columns["far_from_training"] = (reasons == FAR).tolist()
    if (age_only := stored.age_only(ages)) is not None:
        columns |= {
            f"age_only_p_{name}": one for name, one in zip(stored.classes, age_only.T.tolist(), strict=True)
        }
    columns["reason"] = reasons.tolist()
    card = stored.card
    return TablePrediction(
        card.task,
        columns,
        stored.class_names,
        stored.accuracy,
        {card.task: card.summary},
        reasons_listed(dict(zip(cases, columns["reason"], strict=True))),
        card.scope,
    )


def _written(result: TablePrediction, out: Folder | None, inputs: list[Any]) -> TablePrediction:
    if out is not None:
        with staged_output(Path(out), input_paths(inputs)) as staging:
            write_predictions(staging, result)
    return result
