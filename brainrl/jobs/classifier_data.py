"""What `DATA` and its options mean to the jobs that train and evaluate grade and survival models."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from brainrl.classify import image_cohort, table_cohort
from brainrl.classify.cohort import Cohort
from brainrl.classify.records import Records
from brainrl.classify.results import Columns, TableSource
from brainrl.classify.settings import ClassifierSettings, Recipe
from brainrl.classify.stored import StoredModel
from brainrl.classify.table_features import parameters_of, sequence_of
from brainrl.errors import InputError
from brainrl.imaging.cases import BOXES_SUFFIX, Case
from brainrl.imaging.finding.case_tables import lists_images
from brainrl.imaging.reference import Reference, as_reference
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import load_study
from brainrl.jobs.classifying import FAR, own_segmentation
from brainrl.jobs.extracting import input_paths, read_labels
from brainrl.measure.radiomics.parameter_files import ParameterSource, load_parameters
from brainrl.messages import Message
from brainrl.progress import Progress
from brainrl.storage.tables.table import Table


@dataclass(frozen=True, eq=False)
class LabelledData:
    """`inputs` are the files that no output may replace."""

    task: str
    records: Records
    has_images: bool
    inputs: list[Path]
    segment: bool
    progress: Progress

    @classmethod
    def load(
        cls,
        task: str,
        data: TableSource,
        labels: TableSource | None,
        columns: Columns | None,
        only: Sequence[str],
        segment: bool,
        progress: Progress,
    ) -> "LabelledData":
        path = Path(data) if isinstance(data, str | os.PathLike) else None
        folder = path if path and path.is_dir() else None
        table = image_cohort.folder_table(folder) if folder else Table.load(data)
        if is_listed := bool(path and not folder and lists_images(table)):
            table = image_cohort.folder_table(Path(table.name))
        if folder and labels is None and (labels := image_cohort.labels_beside(folder)) is None:
            raise InputError(
                Message.of(
                    "no cases.csv in or beside it; give the {task} of each case with {--labels}", task=task
                ),
                about=folder,
            )
        records = Records.of(
            table, None if labels is None else Table.load(labels), columns or Columns(), only
        )
        return cls(
            task, records, is_listed or folder is not None, input_paths([data, labels]), segment, progress
        )

    def for_training(
        self, settings: ClassifierSettings, params: ParameterSource | None, sequence: str | None
    ) -> Cohort:
        if sequence not in (None, *SEQUENCES):
            raise InputError(f"--sequence {sequence}: choose one of {', '.join(SEQUENCES)}")
        table = self.records.table
        parameters = (
            parameters_of(table) if params is None else load_parameters(params).with_settings(label=None)
        )
        recipe = Recipe.model_validate({
            "preparation": "isotropic" if settings.portable else "brain" if self.has_images else "none",
            "parameters": parameters,
            "sequence": None if self.has_images else sequence or sequence_of(table),
        })  # fmt: skip
        # Without any age, the model is trained to do without.
        records, warnings = self._aged(settings.use_age and not np.isnan(self.records.ages()).all())
        if self.has_images:
            settings = settings.model_copy(update={"sequences": (sequence,)}) if sequence else settings
            cohort = image_cohort.training_cohort(
                self.task, records, recipe, settings, self._outline, self.progress
            )
        else:
            cohort = table_cohort.training_cohort(self.task, records, recipe)
        return replace(cohort, warnings=[*warnings, *cohort.warnings])

    def for_model(self, stored: StoredModel) -> Cohort:
        if stored.uses_age:
            self.records.need("age")
        records, warnings = self._aged(stored.uses_age)
        shared = (self.task, records, stored.columns, stored.settings.recipe)
        if self.has_images:
            cohort = image_cohort.held_out_cohort(*shared, self._outline, self.progress)
        else:
            cohort = table_cohort.held_out_cohort(*shared)
        return replace(cohort, warnings=[*warnings, *cohort.warnings, *_without_estimate(stored, cohort)])

    def _aged(self, needs_age: bool) -> tuple[Records, list[str]]:
        """Where the model reads the age, the rows that have one, and a warning about the others."""
        if not needs_age or not (blank := np.isnan(self.records.ages())).any():
            return self.records, []
        if blank.all():
            raise InputError("no row has an age, which this model needs", about=self.records.tables[0].name)
        warning = f"{blank.sum()} of {len(blank)} rows have no age, and are left out"
        return self.records.take(~blank), [warning]

    def _outline(self, case: Case) -> Reference:
        """The case's own mask or, where it has none, our segmentation."""
        masks = [] if self.segment else case.references()
        if any(not path.name.endswith(BOXES_SUFFIX) for path in masks):
            return as_reference(read_labels(case.reference()))
        outlined = own_segmentation(load_study(case.study), "auto", self.progress)
        return as_reference(read_labels(outlined.labels))


def _without_estimate(stored: StoredModel, cohort: Cohort) -> list[str]:
    """Leaving out the cases that the model declines would flatter it, so they are scored, and counted."""
    far = stored.model.is_far(stored.features(cohort.measured, cohort.ages))
    reasons = Counter(doubt or FAR for doubt, is_far in zip_longest(cohort.doubts, far) if doubt or is_far)
    return [
        f"{count} of {len(far)} cases would get no estimate ({reason}); "
        "the figures count their likeliest class"
        for reason, count in reasons.items()
    ]
