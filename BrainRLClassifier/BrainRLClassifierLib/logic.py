"""Everything that the panel does, for Slicer's Python console too."""

import os
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.classify.results import CLASSES, Prediction
from brainrl.errors import InputError
from brainrl.scene import views
from brainrl.scene.estimates import Estimate, add_radiomics
from brainrl.scene.nodes import Node, in_scene
from brainrl.scene.outlines import Outline
from brainrl.scene.segments import read_mask
from brainrl.scene.studies import StudyNodes, VolumeNodes
from brainrl.scene.tables import read_table
from brainrl.worker.job import Job
from BrainRLCommon import models
from BrainRLCommon.logic import PathLike, StudyLogic, requiredPath

TASKS = tuple(CLASSES)


class BrainRLClassifierLogic(StudyLogic):
    """Estimates grade and survival, and trains. It needs no widget.

    logic = BrainRLClassifierLogic()
    estimate = logic.classify("survival", mask=segmentationNode, age=61).wait()
    estimate.record["probabilities"]
    """

    @property
    def task(self) -> str:
        return self.parameter("Task", TASKS[0])

    def setTask(self, task: str) -> None:
        if task not in TASKS:
            raise InputError(_("{task}: not one of {tasks}.").format(task=task, tasks=", ".join(TASKS)))
        self.setParameter("Task", task)

    @property
    def age(self) -> float | None:
        return float(age) if (age := self.parameter("Age")) else None

    def setAge(self, years: float | None) -> None:
        self.followScene()  # Or a study that was just loaded would clear this.
        self.setParameter("Age", "" if years is None else float(years))

    @property
    def mask(self) -> Node | None:
        return self.chosen("Mask")

    def setMask(self, mask: Node | None) -> None:
        """A segmentation, whose visible segments count, or a label map."""
        self.followScene()
        self.choose("Mask", mask)

    def setVolumes(self, volumes: VolumeNodes) -> None:
        """A study with another image starts with no age, and with its own outline or none."""
        replaced = any(volumes.get(name) not in (None, node) for name, node in self.volumes.items())
        anotherPatient = replaced or not self.isChosen(volumes)
        super().setVolumes(volumes)
        if anotherPatient:
            self.setAge(None)
        if anotherPatient or self.mask is None:
            outlines = [one for one in Outline.all(slicer.mrmlScene) if self.isChosen(one.volumes)]
            self.setMask(outlines[-1].segmentation if outlines else None)

    @property
    def needsAge(self) -> bool:
        folder = Path(self.model(self.task) or models.shippedFolder(self.task))
        return "age" in models.cardOf(folder).get("inputs", [])

    @property
    def estimate(self) -> Estimate | None:
        """The latest for the chosen study and task."""
        own = [one for one in Estimate.all(slicer.mrmlScene) if self.isChosen(one.volumes)]
        return next((one for one in reversed(own) if one.record["task"] == self.task), None)

    def classify(self, task: str | None = None, mask: Node | None = None, age: float | None = None) -> Job:
        """Arguments that are given become the chosen ones. The result is an `Estimate`.

        With no mask, the tumor is outlined first, and that outline becomes the mask.
        """
        study = self.study()
        self.setTask(task or self.task)
        self.setMask(mask := mask or self.mask)
        self.setAge(self.age if age is None else age)
        if self.needsAge and self.age is None:
            raise InputError(_("This model needs the patient's age."))

        def addEstimate(result: Prediction) -> Estimate:
            estimate = Estimate.add(study, result, mask if mask and in_scene(mask) else None)
            self._useOwnMask(study, estimate.mask)
            return estimate

        return self.submit(
            "classify_study",
            task=self.task,
            study=study.read(),
            mask=read_mask(mask, study.reference) if mask else None,
            age=self.age,
            model=self.model(self.task),
        ).then(addEstimate)

    def outline(self) -> Job:
        """Outline the tumor, to check or edit before an estimate. The result is an `Outline`."""
        study = self.study()
        self.setMask(None)

        def addOutline(result: Any) -> Outline:
            if not result.lesions:
                raise InputError(_("No tumor was found. If there is one, paint it."))
            outline = Outline.add(study, result)
            self._useOwnMask(study, outline.segmentation)
            views.center_views(slicer.mrmlScene, result.lesions[0].box.center_ras_mm)
            return outline

        return self.submit("segment", study=study.read()).then(addOutline)

    def measure(self) -> Job:
        """All radiomics features of every sequence and tumor region. The result is a table node."""
        study = self.study()
        if self.mask is None:
            raise InputError(_("Choose, outline or paint the tumor first."))
        job = self.submit("study_radiomics", study=study.read(), mask=read_mask(self.mask, study.reference))
        return job.then(lambda row: self.showTable(add_radiomics(study, row)))

    def showTable(self, table: Node) -> Node:
        layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        layout.SetViewArrangement(slicer.vtkSlicerTablesLogic.GetLayoutWithTable(layout.GetViewArrangement()))
        application = slicer.app.applicationLogic()
        application.GetSelectionNode().SetActiveTableID(table.GetID())
        application.PropagateTableSelection()
        return table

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
        outcomes. `options` go to `brainrl.jobs.train_classifier`, whose metrics are the result.
        """
        tables = {"data": _source(data), "labels": _source(labels) if labels else None}
        return self._train("train_classifier", out, task=self.task, preset=preset, **tables, **options)

    def _useOwnMask(self, study: StudyNodes, mask: Node | None) -> None:
        if self.mask is None and self.isChosen(study.volumes):
            self.setMask(mask)


def _source(table: Node | PathLike | None) -> dict[str, list[Any]] | Path:
    if table is None or isinstance(table, str | os.PathLike):
        return requiredPath(table, _("Choose a table, or a folder of cases."))
    return read_table(table)
