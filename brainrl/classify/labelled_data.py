"""What `DATA` and its options mean for grade and survival: a table of features or cases, as a cohort."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.classify.cohort import AGE, RadiomicsCohort, labelled
from brainrl.classify.image_cohort import (
    Outliner,
    case_records,
    cases_of,
    labels_beside,
    model_columns,
    patients_of,
    training_columns,
)
from brainrl.classify.leakage import patient_numbers, usable_columns
from brainrl.classify.portable import Measured, feature_matrix, measured_columns, portable_names
from brainrl.classify.records import Records
from brainrl.classify.results import Columns
from brainrl.classify.settings import ClassifierSettings, Recipe
from brainrl.classify.stored import FAR, StoredModel
from brainrl.classify.table_features import parameters_of, read_measured, sequence_of
from brainrl.errors import InputError
from brainrl.imaging.finding.case_tables import lists_images
from brainrl.imaging.sequences import SEQUENCES
from brainrl.measure.radiomics.parameter_files import ParameterSource, load_parameters
from brainrl.messages import Message
from brainrl.progress import Progress
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.table import Table


def read_records(
    task: str, data: TableSource, labels: TableSource | None, columns: Columns | None, only: Sequence[str]
) -> Records:
    if not isinstance(data, str | os.PathLike):
        return Records.of(data, labels, columns, only)
    if not Path(data).is_dir():
        if not lists_images(table := Table.load(data)):
            return Records.of(table, labels, columns, only)
    elif labels is None and labels_beside(Path(data)) is None:
        raise InputError(
            Message.of(
                "no cases.csv in or beside it; give the {task} of each case with {--labels}", task=task
            ),
            about=Path(data),
        )
    return case_records(Path(data), labels, columns, only)


def training_cohort(
    task: str,
    records: Records,
    settings: ClassifierSettings,
    outline: Outliner,
    progress: Progress,
    params: ParameterSource | None = None,
    sequence: str | None = None,
) -> RadiomicsCohort:
    if sequence not in (None, *SEQUENCES):
        raise InputError(f"--sequence {sequence}: choose one of {', '.join(SEQUENCES)}")
    table, has_images = records.table, bool(cases_of(records))
    parameters = parameters_of(table) if params is None else load_parameters(params).with_settings(label=None)
    recipe = Recipe.model_validate({
        "preparation": "isotropic" if settings.portable else "brain" if has_images else "none",
        "parameters": parameters,
        "sequence": None if has_images else sequence or sequence_of(table),
    })  # fmt: skip
    # Without any age, the model is trained to do without.
    uses_age = settings.use_age and not np.isnan(records.ages()).all()
    records = labelled(task, _with_ages(records) if uses_age else records, fewest_per_class=2)
    if has_images:
        settings = settings.model_copy(update={"sequences": (sequence,)}) if sequence else settings
        records, measured, augment = training_columns(task, records, recipe, settings, outline, progress)
        left_out: dict[str, list[str]] = {}
    else:
        (measured, left_out), augment = usable_columns(task, records, recipe), None
    names = portable_names(measured, settings.portable) if settings.portable else list(measured)
    names += [AGE] * uses_age
    if not names or not (measured or task == "survival"):
        causes = ["no column of numbers is left as a feature", *records.warnings[-3:]]
        raise InputError("; ".join(causes), about=table.name)
    for column in (column for column in measured_columns(names) if column not in measured):
        raise InputError(f"no usable column {column}, which the preset's portable features need")
    return _cohort(task, records, names, measured, recipe=recipe, augment=augment, left_out=left_out)


def held_out_cohort(
    stored: StoredModel, records: Records, outline: Outliner, progress: Progress
) -> RadiomicsCohort:
    """The features of a trained model, for the cases whose class is known."""
    task, recipe = stored.card.task, stored.settings.recipe
    records = labelled(task, _with_ages(records) if stored.uses_age else records, fewest_per_class=1)
    if cases_of(records):
        records, measured, doubts = model_columns(task, records, stored.columns, recipe, outline, progress)
    else:
        measured, doubts = read_measured(records.table, stored.columns, recipe), []
    cohort = _cohort(task, records, stored.model.names, measured, recipe=recipe)
    # Leaving out the cases that the model declines would flatter it, so they are scored, and counted.
    far = stored.model.is_far(cohort.features)
    reasons = Counter(doubt or FAR for doubt, is_far in zip_longest(doubts, far) if doubt or is_far)
    cohort.warnings.extend(
        f"{count} of {len(far)} cases would get no estimate ({reason}); "
        "the figures count their likeliest class"
        for reason, count in reasons.items()
    )
    return cohort


def _with_ages(records: Records) -> Records:
    records.need("age")
    if (blank := np.isnan(records.ages())).all():
        raise InputError("no row has an age, which this model needs", about=records.tables[0].name)
    records.warn_of(blank, "rows have no age, and are left out")
    return records.take(~blank)


def _cohort(
    task: str, records: Records, names: list[str], measured: Measured, **more: Any
) -> RadiomicsCohort:
    features = feature_matrix(names, measured, records.ages())
    patients = patient_numbers(patients_of(records), features)
    return RadiomicsCohort.of(
        task, records, patients=patients, feature_names=names, features=features, **more
    )
