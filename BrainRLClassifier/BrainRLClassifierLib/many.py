"""What the classifier does with many cases: tables, cohorts, training and evaluation."""

import os
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.classify.dementia.results import TASK as DEMENTIA
from brainrl.classify.results import CLASSES, TablePrediction
from brainrl.errors import InputError
from brainrl.scene.nodes import Folder, Node
from brainrl.scene.tables import read_table, write_table
from brainrl.scene.targets import HIPPOCAMPUS
from brainrl.worker.job import Job
from BrainRLCommon.cohorts import CohortLogic
from BrainRLCommon.logic import PathLike, requiredPath, resultsPath

TASKS = (*CLASSES, DEMENTIA)


class ManyCasesLogic(CohortLogic):
    @property
    def task(self) -> str:
        return self.parameter("Task", TASKS[0])

    def classifyTable(self, table: Node | PathLike, labels: Node | PathLike | None = None) -> Job:
        """Estimate the grade or survival of every row of a table of features. The result is a table node."""

        def addTable(result: TablePrediction) -> Node:
            node = Folder.top(slicer.mrmlScene).add("vtkMRMLTableNode", f"BrainRL {result.task} predictions")
            return self.showTable(write_table(node, result.columns))

        tables = {"table": _source(table), "labels": _source(labels) if labels else None}
        return self.submit("classify_table", task=self.task, model=self.model(self.task), **tables).then(
            addTable
        )

    def runCohort(
        self, data: PathLike, out: PathLike, labels: PathLike | None = None, **options: object
    ) -> Job:
        """Estimate the chosen task for every case. `labels` is a table of ages. The result is a `Cohort`.

        The command line does the work, and `options` are its own, such as `workers=2`. The same call resumes.
        """
        given = {"model": self.model(self.task), "labels": Path(labels).absolute() if labels else None}
        return self._runCohort(["classify", self.task], data, out, **given | options)

    def measureCohort(self, data: PathLike, out: PathLike, **options: object) -> Job:
        """The same for all radiomics features in each case's own mask, into `features.csv`."""
        return self._runCohort(["radiomics"], data, out, **options)

    def train(
        self,
        data: Node | PathLike,
        out: PathLike,
        preset: str = "default",
        labels: Node | PathLike | None = None,
        **options: Any,
    ) -> Job:
        """Train a model for the chosen task into the folder `out`, in a process of its own.

        `data` is a table node, a table file or a folder of cases. `labels` is a second table with the
        outcomes. `options` go to `brainrl.jobs.train_classifier`, whose metrics are the result. Dementia
        needs cases with images, and uses `train_dementia`.
        """
        job = "train_dementia" if self.task == DEMENTIA else "train_classifier"
        return self._train(job, out, preset=preset, **self._labeled(data, labels) | options)

    def evaluate(
        self, data: Node | PathLike, out: PathLike, labels: Node | PathLike | None = None, **options: Any
    ) -> Job:
        """Test the chosen model on such data. With `model=None`, cross-validate a `preset` on it.

        `options` go to `brainrl.jobs.evaluate_classifier` or `evaluate_dementia`.
        """
        job = "evaluate_dementia" if self.task == DEMENTIA else "evaluate_classifier"
        options = {"model": self.model(self.task) or "shipped", **options}
        return self._runLong(job, out=resultsPath(out), **self._labeled(data, labels) | options)

    def _labeled(self, data: Node | PathLike, labels: Node | PathLike | None) -> dict[str, Any]:
        tables = {"data": _source(data), "labels": _source(labels) if labels else None}
        if self.task != DEMENTIA:
            return {"task": self.task, **tables}
        if not isinstance(tables["data"], Path):
            raise InputError(_("Dementia is learned from images. Choose a folder of cases."))
        return {"hippocampus_model": self.model(HIPPOCAMPUS), **tables}


def _source(table: Node | PathLike | None) -> dict[str, list[Any]] | Path:
    if table is None or isinstance(table, str | os.PathLike):
        return requiredPath(table, _("Choose a table, or a folder of cases."))
    return read_table(table)
