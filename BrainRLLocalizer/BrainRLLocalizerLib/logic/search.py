"""Where findings come from: the whole study, a start that the user gives, or a drawn box."""

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.results import Localization, Start
from brainrl.scene import markups, views
from brainrl.scene.findings import FindingNodes, Origin
from brainrl.scene.nodes import Folder, Node, in_scene
from brainrl.scene.reviews import drawn_finding
from brainrl.scene.runs import RunNodes
from brainrl.scene.studies import StudyNodes, VolumeNodes
from brainrl.scene.targets import HIPPOCAMPUS
from brainrl.worker.job import Job
from BrainRLLocalizerLib.logic.review import ReviewLogic

LOWEST_CONFIDENCE = 0.05


class SearchLogic(ReviewLogic):
    @property
    def keepPrepared(self) -> bool:
        return self.parameter("KeepPrepared") == "True"

    def setKeepPrepared(self, keep: bool) -> None:
        """Whether new results also get the brain mask and the prepared images, as nodes."""
        self.setParameter("KeepPrepared", bool(keep))

    def targetStudy(self, volumes: VolumeNodes | None = None) -> StudyNodes:
        """The images of the study that the target is searched in."""
        study = self.study(volumes)
        return study.t1_alone() if self.target == HIPPOCAMPUS else study

    def localize(self, volumes: VolumeNodes | None = None, target: str | None = None) -> Job:
        """Search the whole study. The result is a new `RunNodes`: earlier ones keep their review.

        Arguments that are given become the chosen ones.
        """
        self.setTarget(target or self.target)
        study, model = self.targetStudy(volumes), self.model(self.target)
        job = self._search(study, min_confidence=LOWEST_CONFIDENCE, keep_prepared=self.keepPrepared)
        return job.then(lambda result: self._addRun(study, result, "agent", model))

    def searchFrom(self, start: Node, plane: str | None = None) -> Job:
        """Start an agent at each point of a point list, or at an ROI. The result is the new findings.

        With `plane` (axial, coronal or sagittal) the agents stay on that slice. It is for tumors only.
        """
        if start is None:
            raise InputError(_("Place a point or draw a box to start from."))
        self.checkOwn(start)
        study, model, run = self.targetStudy(), self.model(self.target), self.run
        starts = [Start(box, plane) for box in markups.read_places(start)]

        def addFindings(result: Localization) -> list[FindingNodes]:
            views.set_visible(start, False)  # It would cover a small lesion.
            if run is None or not in_scene(run.table):
                return self._addRun(study, result, "started", model).findings
            study.check_present()
            added = run.add_findings(study.frame, result.findings, "started")
            self.selectRun(run)
            self.selectFinding(added[0])
            return added

        return self._search(study, starts=starts).then(addFindings)

    def addFinding(self, roi: Node) -> FindingNodes:
        """Add a box that the user drew around what was missed, as an accepted finding."""
        if roi is None:
            raise InputError(_("Draw a box first."))
        self.checkOwn(roi)
        run, box = self.requiredRun(), markups.read_drawn_box(roi)
        (finding,) = run.add_findings(self.targetStudy().frame, [drawn_finding(run, box)], "drawn")
        views.set_visible(roi, False)
        self.setStatus("accepted", finding)
        self.selectFinding(finding)
        return finding

    def startPlacing(self, box: bool = False) -> Node:
        """Add a point list or an ROI, which the user's next click or drag in a view places."""
        className, name = (
            ("vtkMRMLMarkupsROINode", _("Box")) if box else ("vtkMRMLMarkupsFiducialNode", _("Start"))
        )
        study = self.study()
        node = study.claim(Folder.top(slicer.mrmlScene).add(className, name))
        display = markups.style_outline(node, (1.0, 1.0, 1.0))
        if box:
            markups.set_editable(node, True)
        else:
            display.SetGlyphType(display.Cross2D)
            display.SetGlyphScale(4.0)
        slicer.modules.markups.logic().StartPlaceMode(False)
        slicer.modules.markups.logic().SetActiveList(node)  # Afterward: the call above turns to points.
        return node

    def _search(self, study: StudyNodes, **options: object) -> Job:
        job = "localize_hippocampus" if self.target == HIPPOCAMPUS else "localize"
        return self.submit(
            job, study=study.read(), model=self.model(self.target), step_gradcams=True, **options
        )

    def _addRun(self, study: StudyNodes, result: Localization, origin: Origin, model: str | None) -> RunNodes:
        run = RunNodes.add(study, result, origin, model or "")
        self.selectRun(run)
        return run
