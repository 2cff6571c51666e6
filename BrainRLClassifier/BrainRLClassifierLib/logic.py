"""Everything that the panel does, for Slicer's Python console too."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.classify.dementia.results import TASK as DEMENTIA
from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.classify.results import Prediction
from brainrl.errors import InputError
from brainrl.scene import views
from brainrl.scene.dementia import DementiaEstimate
from brainrl.scene.estimates import EstimateNodes, add_radiomics
from brainrl.scene.nodes import Node, in_scene
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.segments import read_mask
from brainrl.scene.studies import StudyNodes, VolumeNodes, reference_volume
from brainrl.scene.targets import HIPPOCAMPUS, TUMOR
from brainrl.worker.job import Job
from BrainRLClassifierLib.many import TASKS, ManyCasesLogic
from BrainRLCommon import models
from BrainRLCommon.logic import PathLike, requiredPath


class BrainRLClassifierLogic(ManyCasesLogic):
    """Estimates grade, survival and dementia, and trains. It needs no widget.

    logic = BrainRLClassifierLogic()
    estimate = logic.classify("survival", mask=segmentationNode, age=61).wait()
    estimate.record["probabilities"]
    """

    def setTask(self, task: str) -> None:
        if task not in TASKS:
            raise InputError(_("{task}: not one of {tasks}.").format(task=task, tasks=", ".join(TASKS)))
        self.setParameter("Task", task)
        self._hideOtherSlices()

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
            self.setMask(next((one.segmentation for one in reversed(outlines) if one.target == TUMOR), None))
        self._hideOtherSlices()

    @property
    def needsAge(self) -> bool:
        folder = Path(self.model(self.task) or models.shippedFolder(self.task))
        return "age" in models.cardOf(folder).get("inputs", [])

    @property
    def estimate(self) -> EstimateNodes | None:
        """The latest for the chosen study and task."""
        found = (DementiaEstimate.all_of if self.task == DEMENTIA else EstimateNodes.all)(slicer.mrmlScene)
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
        if self.needsAge and self.age is None:
            raise InputError(_("This model needs the patient's age."))
        if self.task == DEMENTIA:
            return self._classifyDementia(study.t1_alone())

        def addEstimate(result: Prediction) -> EstimateNodes:
            estimate = EstimateNodes.add(study, result, mask if mask and in_scene(mask) else None)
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

    @property
    def gradcamVisible(self) -> bool:
        return self.parameter("Gradcam", "True") == "True"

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
            if not result.lesions:
                raise InputError(_("No tumor was found. If there is one, paint it."))
            outline = OutlineNodes.add(study, result)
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

    def writeReport(self, folder: PathLike, caseId: str = "") -> Job:
        """Write the current estimate as a new HTML file in `folder`. The result is its path."""
        if (estimate := self.estimate) is None:
            raise InputError(_("There is no estimate for this study yet."))
        return self.submit(
            "brainrl.jobs.reviewing:report_estimate",
            folder=requiredPath(folder, _("Choose a folder for the report.")),
            estimate=estimate.record,
            shown=estimate.as_prediction() if isinstance(estimate, DementiaEstimate) else None,
            case_id=caseId,
        )

    def _classifyDementia(self, study: StudyNodes) -> Job:
        def addEstimate(result: DementiaPrediction) -> EstimateNodes:
            estimate = DementiaEstimate.add_prediction(study, result)
            self._hideOtherSlices()
            if estimate == self.estimate:
                self.showSlice()
            return estimate

        models = {"model": self.model(DEMENTIA), "hippocampus_model": self.model(HIPPOCAMPUS)}
        return self.submit("classify_dementia", study=study.read(), age=self.age, **models).then(addEstimate)

    def _hideOtherSlices(self) -> None:
        for estimate in DementiaEstimate.all_of(slicer.mrmlScene):
            if estimate != self.estimate:
                estimate.hide(reference_volume(self.volumes))

    def _useOwnMask(self, study: StudyNodes, mask: Node | None) -> None:
        if self.mask is None and self.isChosen(study.volumes):
            self.setMask(mask)
