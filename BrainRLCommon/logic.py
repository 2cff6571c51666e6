"""The base of both modules' logic: the study, the models, and the jobs that both run."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.results import Denoised
from brainrl.scene import studies, views
from brainrl.scene.cohorts import CohortNodes
from brainrl.scene.nodes import Folder, Node, id_of, references
from brainrl.scene.ownership import foreign_nodes
from brainrl.scene.studies import StudyNodes, VolumeNodes
from brainrl.scene.tables import LearningCurves
from brainrl.scene.volumes import add_volume, read_volume
from brainrl.worker import packages
from brainrl.worker.job import Job
from BrainRLCommon import settings
from BrainRLCommon.watchers import guardScene
from BrainRLCommon.workers import PRELOAD, sharedWorkers

PathLike = str | os.PathLike[str]
Value = TypeVar("Value")


def storedValue(name: str, default: str, read: Callable[[str], Any] = str) -> Any:
    """A logic's property for a parameter, which is saved with the scene."""
    return property(lambda logic: read(logic.parameter(name) or default))


def storedNode(role: str, wrap: Callable[[Node], Any] = lambda node: node) -> Any:
    """The same for a chosen node. None if there is none."""
    return property(lambda logic: wrap(node) if (node := logic.chosen(role)) else None)


class StudyLogic(ScriptedLoadableModuleLogic):
    """Methods that need the engine return a `Job` at once. `job.wait()` gives the result or raises."""

    cohort: CohortNodes | None = storedNode("Cohort", CohortNodes)
    gradcamVisible: bool = storedValue("Gradcam", "True", lambda text: text == "True")

    def __init__(self) -> None:
        super().__init__()
        guardScene()
        self.workers = sharedWorkers()
        self.curves: LearningCurves | None = None

    def parameter(self, name: str) -> str:
        return self.getParameterNode().GetParameter(name)

    def setParameter(self, name: str, value: object) -> None:
        self.getParameterNode().SetParameter(name, str(value))

    def chosen(self, role: str) -> Node | None:
        return self.getParameterNode().GetNodeReference(role)

    def choose(self, role: str, node: Node | None) -> None:
        self.getParameterNode().SetNodeReferenceID(role, id_of(node))

    @property
    def volumes(self) -> dict[str, Node]:
        """The chosen volume node of each sequence."""
        return studies.remembered_volumes(self.getParameterNode())

    def setVolumes(self, volumes: VolumeNodes) -> None:
        """Choose the study, as in `{"t1ce": node, "flair": node}`."""
        studies.remember_volumes(self.getParameterNode(), volumes)
        for node in self._newlyNamed():
            self.getParameterNode().AddNodeReferenceID("Considered", node.GetID())

    def fillVolumes(self) -> None:
        """Choose the study that was loaded last, by its nodes' names."""
        self.setVolumes(studies.guess_volumes(slicer.mrmlScene))

    def followScene(self) -> None:
        """Take up volumes that were loaded since the last choice: more of this study, or a new one."""
        if new := self._newlyNamed():
            guess = studies.guess_volumes(slicer.mrmlScene)
            added = {name: node for name, node in guess.items() if node in new}
            self.setVolumes({**added, **self.volumes} if self._isLastStudyChosen() else guess)

    @property
    def undecided(self) -> dict[str, list[Node]]:
        """The empty sequences that several DICOM series could be. BrainRL never picks among them."""
        chosen = self.volumes
        if chosen and not self._isLastStudyChosen():
            return {}
        candidates = studies.candidate_volumes(slicer.mrmlScene)
        return {name: nodes for name, nodes in candidates.items() if len(nodes) > 1 and name not in chosen}

    @property
    def brainMask(self) -> Node | None:
        return studies.remembered_brain_mask(self.volumes)

    def setBrainMask(self, mask: Node | None) -> None:
        """A segmentation or label map of the chosen study's brain, in place of BrainRL's own."""
        self.checkOwn(mask)
        studies.remember_brain_mask(self.study().volumes, mask)
        self.getParameterNode().Modified()

    def study(self, volumes: VolumeNodes | None = None) -> StudyNodes:
        """`volumes`, which become the chosen ones, or else those already chosen."""
        if volumes is None:
            self.followScene()
        else:
            self.setVolumes(volumes)
        return StudyNodes.of(self.volumes)

    def checkOwn(self, *nodes: Node | None) -> None:
        """Refuse a box or a mask that was made for another study than the chosen one."""
        self.followScene()
        for node in foreign_nodes(slicer.mrmlScene, self.volumes).intersection(nodes):
            raise InputError(_("it was made for another study. Choose or draw one for this."), node.GetName())

    def isChosen(self, volumes: VolumeNodes) -> bool:
        """Whether these belong to the chosen study."""
        return bool(set(volumes.values()) & set(self.volumes.values()))

    def loadDemo(self) -> Job:
        """Add a synthetic study to the scene and choose it. The result is its nodes."""
        return self.submit("demo_study").then(self._addDemo)

    def model(self, task: str) -> str | None:
        """The chosen model's folder. None stands for the shipped model."""
        return self.parameter(f"Model.{task}") or None

    def setModel(self, task: str, folder: PathLike | None) -> None:
        """Choose a model, and keep it in the list."""
        if folder:
            folder = Path(folder).absolute()
            if settings.cardOf(folder).get("task") != task:
                raise InputError(_("{folder}: holds no {task} model.").format(folder=folder, task=task))
            settings.rememberModel(folder)
        self.setParameter(f"Model.{task}", folder or "")

    def installPackages(self) -> Job:
        """Download the worker's packages into BrainRL's own folder. Calling this is the consent."""
        if self.workers.training.jobs or self.workers.cohort.jobs or self.workers.setup.jobs:
            raise InputError(_("Wait for the running training, cohort or set-up, or cancel it."))
        self.workers.review.stop()  # Windows cannot replace a library that is in use.
        return self.workers.submit(
            self.workers.setup,
            "brainrl.worker.packages:install",
            folder=settings.packageFolder(),
            wanted=packages.requirements(),
            pinned=packages.pins(),
        )

    def preload(self, *jobs: str) -> None:
        """Start the worker ahead of the first job."""
        if settings.isSetUp() and not (self.workers.review.pid or self.workers.review.jobs):
            self.submit(PRELOAD, names=list(jobs))

    def cancel(self) -> None:
        """Cancel everything but a training or a cohort."""
        self.workers.review.cancel()
        self.workers.setup.cancel()

    def cancelTraining(self) -> None:
        self.workers.training.cancel()

    def startPainting(self) -> Node:
        """Add an empty segmentation of the study, and open it in Segment Editor."""
        study = self.study()
        node = study.add_segmentation(Folder.holding(study.reference), _("My tumor mask"))
        node.GetSegmentation().AddEmptySegment("tumor", _("Tumor"))
        self.editSegmentation(node)
        return node

    def editSegmentation(self, segmentation: Node) -> None:
        image = self.study().reference
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(image)

    def submit(self, name: str, /, **arguments: Any) -> Job:
        """Run any function of `brainrl.jobs` in the resident worker."""
        if self.workers.setup.jobs:
            raise InputError(_("The packages are still being installed."))
        return self.workers.submit(self.workers.review, name, **arguments)

    def listModels(self) -> Job:
        """The result is each shipped model's card."""
        return self.submit("list_models")

    def denoise(self, image: Node, sigma: float | None = None) -> Job:
        """The result is a new volume node. `sigma` is the noise's size, which is otherwise estimated."""
        study = StudyNodes.of({"t1": image})

        def addImage(result: Denoised) -> Node:
            study.check_present()
            return study.add_volume(Folder.holding(image), f"{image.GetName()} denoised", result.volume)

        return self.submit("denoise", image=read_volume(image), sigma=sigma).then(addImage)

    def compare(self, task: str, data: PathLike, out: PathLike, **options: Any) -> Job:
        """Train and score several learners, as `brainrl.jobs.compare` does, in a process of its own."""
        return self._runLong("compare", task=task, data=casesPath(data), out=resultsPath(out), **options)

    def scan(self, root: PathLike, table: PathLike, rules: PathLike | None = None) -> Job:
        """List an archive's cases in a CSV file that can be edited, and run as a cohort."""
        table = requiredPath(table, _("Choose a file for the table of cases."))
        rules = rules and Path(rules).absolute()
        return self._runOnCases("brainrl.jobs.reviewing:scan", root=casesPath(root), out=table, rules=rules)

    def openCohort(self, data: PathLike, out: PathLike) -> CohortNodes:
        """Read the summary of a run on `data`, finished or not, from here or from the command line."""
        cohort = CohortNodes.read(slicer.mrmlScene, casesPath(data), resultsPath(out))
        self.choose("Cohort", cohort.table)
        self.getParameterNode().Modified()
        return cohort

    def requiredCohort(self) -> CohortNodes:
        return required(self.cohort, _("No cohort is open. Run one, or open its results, under Cohort."))

    def cancelCohort(self) -> None:
        """Finished cases are kept, and the same run resumes."""
        self.workers.cohort.cancel(_("Cancelled. Run it again to resume."))

    def rebuildReports(self, out: PathLike) -> Job:
        """Write `report.html` anew for a folder of results. The result is its path."""
        return self.submit("report", folder=resultsPath(out))

    def _runCohort(self, name: str, data: PathLike, out: PathLike, **options: Any) -> Job:
        data, out = casesPath(data), resultsPath(out)
        job = self._runOnCases("brainrl.jobs.reviewing:run_cases", job=name, data=data, out=out, **options)
        return job.then(lambda nothing: self.openCohort(data, out))

    def _runOnCases(self, name: str, /, **arguments: Any) -> Job:
        if self.workers.cohort.jobs or self.workers.setup.jobs:
            raise InputError(_("A cohort or the set-up is running. Wait for it, or cancel it."))
        return self.workers.submit(self.workers.cohort, name, **arguments)

    def _runLong(self, name: str, /, **arguments: Any) -> Job:
        if self.workers.training.jobs:
            raise InputError(_("A training or an evaluation is already running. Wait for it, or cancel it."))
        return self.workers.submit(self.workers.training, name, **arguments)

    def _train(self, name: str, out: PathLike, /, **arguments: Any) -> Job:
        folder = requiredPath(out, _("Choose a folder for the new model."))
        job = self._runLong(name, out=folder, **arguments)
        curves = self.curves = LearningCurves(slicer.mrmlScene)

        def follow(job: Job) -> None:
            if job.update and not job.done:
                curves.add(job.update)

        job.observers.insert(0, follow)  # Ahead of the panel, which shows the curves.
        return job.also(lambda metrics: settings.rememberModel(folder))

    def _candidates(self) -> list[Node]:
        return [node for nodes in studies.candidate_volumes(slicer.mrmlScene).values() for node in nodes]

    def _isLastStudyChosen(self) -> bool:
        return bool(set(self._candidates()) & set(self.volumes.values()))

    def _newlyNamed(self) -> list[Node]:
        considered = references(self.getParameterNode(), "Considered")
        return [node for node in self._candidates() if node not in considered]

    def _addDemo(self, volumes: Mapping[str, Volume]) -> dict[str, Node]:
        folder = Folder.top(slicer.mrmlScene).add_result_folder("BrainRL demo")
        nodes = {name: add_volume(folder, f"demo_{name}", volume) for name, volume in volumes.items()}
        self.setVolumes(nodes)
        views.show_image(StudyNodes.of(nodes).reference)
        slicer.app.applicationLogic().FitSliceToAll()
        return nodes


def showChart(chart: Node) -> Node:
    slicer.modules.plots.logic().ShowChartInLayout(chart)
    return chart


def showTable(table: Node) -> Node:
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(slicer.vtkSlicerTablesLogic.GetLayoutWithTable(layout.GetViewArrangement()))
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetActiveTableID(table.GetID())
    application.PropagateTableSelection()
    return table


def required(value: Value | None, complaint: str) -> Value:
    if not value:
        raise InputError(complaint)
    return value


def requiredPath(path: PathLike | None, complaint: str) -> Path:
    """An empty path field must not stand for the working directory."""
    required(str(path or "").strip(), complaint)
    return Path(str(path)).expanduser().absolute()


def casesPath(path: PathLike | None) -> Path:
    return requiredPath(path, _("Choose the folder of cases."))


def resultsPath(path: PathLike | None) -> Path:
    return requiredPath(path, _("Choose a folder for the results."))
