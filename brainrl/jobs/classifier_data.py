"""What `DATA` and its options mean to the jobs that train and evaluate grade and survival models."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import load_study
from brainrl.jobs.classifying import own_segmentation
from brainrl.jobs.extracting import input_paths, read_labels
from brainrl.progress import Progress
from brainrl.radiomics.parameter_files import ParameterSource, load_parameters
from brainrl.tables.table import Table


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
                f"{folder}: no cases.csv in or beside it; give the {task} of each case with --labels"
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
        if not self.has_images:
            return table_cohort.training_cohort(self.task, self.records, recipe)
        settings = settings.model_copy(update={"sequences": (sequence,)}) if sequence else settings
        return image_cohort.training_cohort(
            self.task, self.records, recipe, settings, self._outline, self.progress
        )

    def for_model(self, stored: StoredModel) -> Cohort:
        if stored.uses_age:
            self.records.need("age")
        shared = (self.task, self.records, stored.columns, stored.settings.recipe)
        if self.has_images:
            return image_cohort.held_out_cohort(*shared, self._outline, self.progress)
        return table_cohort.held_out_cohort(*shared)

    def _outline(self, case: Case) -> Volume:
        """The case's own mask or, where it has none, our segmentation."""
        masks = [] if self.segment else case.references()
        if any(not path.name.endswith(BOXES_SUFFIX) for path in masks):
            return read_labels(case.reference())
        return read_labels(own_segmentation(load_study(case.study), "auto", self.progress)[0])
