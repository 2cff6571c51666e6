"""Everything that the panel does, for Slicer's Python console too."""

import os
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.classify.dementia.results import TASK as DEMENTIA
from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.classify.results import CLASSES, Prediction
from brainrl.errors import InputError
from brainrl.scene import views
from brainrl.scene.dementia import FINDER_OPTIONS, SEQUENCES_READ, DementiaEstimate
from brainrl.scene.estimates import EstimateNodes, add_radiomics
from brainrl.scene.nodes import Folder, Node, in_scene
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.segments import read_mask
from brainrl.scene.studies import StudyNodes, VolumeNodes, reference_volume
from brainrl.scene.tables import add_table, read_table
from brainrl.targets.tumor import TUMOR
from brainrl.worker.job import Job
from BrainRLCommon import settings
from BrainRLCommon.logic import (
    PathLike,
    StudyLogic,
    required,
    requiredPath,
    resultsPath,
    showTable,
    storedNode,
    storedValue,
)

TASKS = (*CLASSES, DEMENTIA)


class BrainRLClassifierLogic(StudyLogic):
    """Estimates grade, survival and dementia, and trains. It needs no widget.

    logic = BrainRLClassifierLogic()
    estimate = logic.classify("survival", mask=segmentationNode, age=61).wait()
    estimate.record["probabilities"]
    """

    task: str = storedValue("Task", TASKS[0])
    age: float | None = storedValue("Age", "", lambda text: float(text) if text else None)
    mask: Node | None = storedNode("Mask")

    def setTask(self, task: str) -> None:
        if task not in TASKS:
            raise InputError(_("{task}: not one of {tasks}.").format(task=task, tasks=", ".join(TASKS)))
        self.setParameter("Task", task)
        self._hideOtherSlices()

    def setAge(self, years: float | None) -> None:
        self.followScene()  # Or a study that was just loaded would clear this.
        self.setParameter("Age", "" if years is None else float(years))

    def setMask(self, mask: Node | None) -> None:
        """A segmentation, whose visible segments count, or a label map."""
        self.checkOwn(mask)
        self.choose("Mask", mask)

    def setVolumes(self, volumes: VolumeNodes) -> None:
        """A study with another image starts with no age, and with its own outline or none."""
        replaced = any(volumes.get(name) not in (None, node) for name, node in self.volumes.items())
        anotherPatient = replaced or not self.isChosen(volumes)
        super().setVolumes(volumes)
        if anotherPatient:
            self.setAge(None)
        if anotherPatient or self.mask is None:
            outlines = [one for one in OutlineNodes.all(slicer.mrmlScene) if self.isChosen(one.volumes)]
            self.setMask(next((one.segmentation for one in reversed(outlines) if one.target is TUMOR), None))
        self._hideOtherSlices()

    @property
    def estimate(self) -> EstimateNodes | None:
        """The latest for the chosen study and task."""
        found = (DementiaEstimate if self.task == DEMENTIA else EstimateNodes).all(slicer.mrmlScene)
        own = [one for one in found if self.isChosen(one.volumes)]
        return next((one for one in reversed(own) if one.record["task"] == self.task), None)

    def classify(self, task: str | None = None, mask: Node | None = None, age: float | None = None) -> Job:
        """Arguments that are given become the chosen ones. The result is an `EstimateNodes`.

        With no mask, the tumor is outlined first, and that outline becomes the mask. Dementia reads the
        T1 and no mask.
        """
        study = self.study()
        self.setTask(task or self.task)
        self.setMask(mask := mask or self.mask)
        self.setAge(self.age if age is None else age)
        card = settings.cardOf(Path(self.model(self.task) or settings.shippedFolder(self.task)))
        if "age" in card.get("inputs", []) and self.age is None:
            raise InputError(_("This model needs the patient's age."))
        if self.task == DEMENTIA:
            return self._classifyDementia(study.only(SEQUENCES_READ))

        def addEstimate(result: Prediction) -> EstimateNodes:
            estimate = EstimateNodes.add(study, result, mask if mask and in_scene(mask) else None)
            self._useOwnMask(study, estimate.mask)
            return estimate

        given = {"task": self.task, "age": self.age, "model": self.model(self.task)}
        tumor = read_mask(mask, study.reference) if mask else None
        return self.submit("classify_study", study=study.read(), mask=tumor, **given).then(addEstimate)

    def showSlice(self, gradcam: bool | None = None) -> None:
        """Show what the dementia classifier read, with or without its Grad-CAM."""
        if not isinstance(estimate := self.estimate, DementiaEstimate):
            raise InputError(_("There is no dementia estimate for this study yet."))
        self.setParameter("Gradcam", self.gradcamVisible if gradcam is None else bool(gradcam))
        self._hideOtherSlices()
        estimate.show(self.gradcamVisible)

    def outline(self) -> Job:
        """Outline the tumor, to check or edit before an estimate. The result is an `OutlineNodes`."""
        study = self.study()
        self.setMask(None)

        def addOutline(result: Any) -> OutlineNodes:
            lesions = required(result.lesions, _("No tumor was found. If there is one, paint it."))
            outline = OutlineNodes.add(study, result)
            self._useOwnMask(study, outline.segmentation)
            views.center_views(slicer.mrmlScene, lesions[0].box.center_ras_mm)
            return outline

        return self.submit("segment", study=study.read()).then(addOutline)

    def measure(self) -> Job:
        """All radiomics features of every sequence and tumor region. The result is a table node."""
        study, mask = self.study(), required(self.mask, _("Choose, outline or paint the tumor first."))
        job = self.submit("study_radiomics", study=study.read(), mask=read_mask(mask, study.reference))
        return job.then(lambda row: showTable(add_radiomics(study, row)))

    def writeReport(self, folder: PathLike, caseId: str = "") -> Job:
        """Write the current estimate as a new HTML file in `folder`. The result is its path."""
        estimate = required(self.estimate, _("There is no estimate for this study yet."))
        return self.submit(
            "brainrl.jobs.reviewing:report_estimate",
            folder=requiredPath(folder, _("Choose a folder for the report.")),
            estimate=estimate.record,
            shown=estimate.as_prediction() if isinstance(estimate, DementiaEstimate) else None,
            case_id=caseId,
        )

    def classifyTable(self, table: Node | PathLike, labels: Node | PathLike | None = None) -> Job:
        """Estimate the grade or survival of every row of a table of features. The result is a table node."""
        tables = {"table": _source(table), "labels": _source(labels) if labels else None}
        job = self.submit("classify_table", task=self.task, model=self.model(self.task), **tables)
        folder, name = Folder.top(slicer.mrmlScene), f"BrainRL {self.task} predictions"
        return job.then(lambda result: showTable(add_table(folder, name, result.columns)))

    def runCohort(self, data: PathLike, out: PathLike, labels: PathLike | None = None, **options: Any) -> Job:
        """Estimate the chosen task for every case, for a `CohortNodes`. `labels` is a table of ages.

        `options` go to `brainrl.jobs.run_cohort`, such as `workers=2`. The same call resumes.
        """
        given = {"model": self.model(self.task), "labels": Path(labels).absolute() if labels else None}
        return self._runCohort(self.task, data, out, **given | options)

    def measureCohort(self, data: PathLike, out: PathLike, **options: Any) -> Job:
        """The same for all radiomics features in each case's own mask, into `features.csv`."""
        return self._runCohort("radiomics", data, out, **options)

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
        return self._finder() | tables

    def _finder(self) -> dict[str, str | None]:
        return {option: self.model(task) for option, task in FINDER_OPTIONS.items()}

    def _classifyDementia(self, study: StudyNodes) -> Job:
        def addEstimate(result: DementiaPrediction) -> EstimateNodes:
            estimate = DementiaEstimate.add_prediction(study, result)
            self._hideOtherSlices()
            if estimate == self.estimate:
                self.showSlice()
            return estimate

        models = {"model": self.model(DEMENTIA), **self._finder()}
        return self.submit("classify_dementia", study=study.read(), age=self.age, **models).then(addEstimate)

    def _hideOtherSlices(self) -> None:
        for estimate in DementiaEstimate.all(slicer.mrmlScene):
            if estimate != self.estimate:
                estimate.hide(reference_volume(self.volumes))

    def _useOwnMask(self, study: StudyNodes, mask: Node | None) -> None:
        if self.mask is None and self.isChosen(study.volumes):
            self.setMask(mask)


def _source(table: Node | PathLike | None) -> dict[str, list[Any]] | Path:
    if table is None or isinstance(table, str | os.PathLike):
        return requiredPath(table, _("Choose a table, or a folder of cases."))
    return read_table(table)
