"""The agents' jobs on the chosen study: searching, outlining, and scoring against the user's annotation."""

from collections.abc import Sequence
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.results import Localization, Start
from brainrl.scene import markups, views
from brainrl.scene.findings import FindingNodes, Origin
from brainrl.scene.markups import read_drawn_box
from brainrl.scene.nodes import ROI, Folder, Node, in_scene, references, set_references
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.scores import Scores, read_reference
from brainrl.scene.segments import read_mask
from brainrl.scene.studies import StudyNodes, VolumeNodes
from brainrl.segment.results import Segmentation
from brainrl.worker.job import Job
from BrainRLCommon.logic import required, showChart, storedValue
from BrainRLLocalizerLib.review import ReviewLogic

LOWEST_CONFIDENCE = 0.05


class AgentLogic(ReviewLogic):
    """Each search or outline makes new nodes, so earlier ones keep their review and edits."""

    keepPrepared: bool = storedValue("KeepPrepared", "False", lambda text: text == "True")

    def setKeepPrepared(self, keep: bool) -> None:
        """Whether new results also get the brain mask and the prepared images, as nodes."""
        self.setParameter("KeepPrepared", bool(keep))

    def targetStudy(self, volumes: VolumeNodes | None = None) -> StudyNodes:
        """The images of the study that the target is searched in."""
        return self.study(volumes).only(self.target.sequences)

    def localize(self, volumes: VolumeNodes | None = None, target: str | None = None) -> Job:
        """Search the whole study, for a new `RunNodes`. Arguments that are given become the chosen ones."""
        self.setTarget(target or self.target.name)
        study, model = self.targetStudy(volumes), self.model(self.target.name)
        job = self._search(study, min_confidence=LOWEST_CONFIDENCE, keep_prepared=self.keepPrepared)
        return job.then(lambda result: self._addRun(study, result, "agent", model))

    def searchFrom(self, start: Node, plane: str | None = None) -> Job:
        """Start an agent at each point of a point list, or at an ROI. The result is the new findings.

        With `plane` (axial, coronal or sagittal) the agents stay on that slice. It is for lesions only.
        """
        self.checkOwn(required(start, _("Place a point or draw a box to start from.")))
        study, model, run = self.targetStudy(), self.model(self.target.name), self.run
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
        self.checkOwn(required(roi, _("Draw a box first.")))
        run, box = self.requiredRun(), markups.read_drawn_box(roi)
        finding = run.add_drawn(self.targetStudy().frame, box)
        views.set_visible(roi, False)
        self.setStatus("accepted", finding)
        self.selectFinding(finding)
        return finding

    def startPlacing(self, box: bool = False) -> Node:
        """Add a point list or an ROI, which the user's next click or drag in a view places."""
        kind, name = (ROI, _("Box")) if box else ("vtkMRMLMarkupsFiducialNode", _("Start"))
        node = self.study().claim(Folder.top(slicer.mrmlScene).add(kind, name))
        display = markups.style_outline(node, (1.0, 1.0, 1.0))
        if box:
            markups.set_editable(node, True)
        else:
            display.SetGlyphType(display.Cross2D)
            display.SetGlyphScale(4.0)
        slicer.modules.markups.logic().StartPlaceMode(False)
        slicer.modules.markups.logic().SetActiveList(node)  # Afterward: the call above turns to points.
        return node

    def outline(self) -> Job:
        """Outline the listed findings that are not rejected, as they are now. With no run, search first."""
        study = self.targetStudy()
        if self.run is None:
            return self._outline(study, min_confidence=self.minConfidence, keep_prepared=self.keepPrepared)
        kept = [finding for finding in self.findings if finding.is_kept]
        required(kept, _("No finding is left to outline. Lower the confidence, or draw a box."))
        # As on the command line, a lesion may reach beyond an agent's box. The user's own box limits it.
        limits = [one for one in kept if one.edited or one.origin == "drawn" or self.target.bilateral]
        found = [one.box for one in kept if one not in limits]
        return self._outline(study, findings=found, boxes=[read_drawn_box(one.roi) for one in limits])

    def outlineBoxes(self, rois: Node | Sequence[Node] | None) -> Job:
        rois = required(_listed(rois), _("Draw or choose a box first."))
        self.checkOwn(*rois)
        return self._outline(self.targetStudy(), boxes=list(map(read_drawn_box, rois)))

    def refine(self, mask: Node | None) -> Job:
        """Let the agent correct a rough segmentation or label map, which is hidden but kept."""
        mask = required(mask, _("Paint or choose a mask first."))
        if self.target.bilateral:
            complaint = _("Only a tumor's mask can be refined. Outline the {target}, then edit it.")
            raise InputError(complaint.format(target=self.target.name))
        self.checkOwn(mask)
        study = self.targetStudy()
        job = self._outline(study, mask=read_mask(mask, study.reference))
        return job.also(lambda outline: views.set_visible(mask, False))

    @property
    def reference(self) -> list[Node]:
        """Kept with the run, so that one patient's annotation never scores another's findings."""
        return references(self.run.table, "BrainRL.Reference") if self.run else []

    def setReference(self, reference: Node | Sequence[Node] | None) -> None:
        """A segmentation, a label map, or ROIs. Scores against another reference are dropped."""
        nodes = _listed(reference)
        self.checkOwn(*nodes)
        if nodes != self.reference:
            set_references(self.requiredRun().table, "BrainRL.Reference", nodes)
            Scores.remove_from(self.requiredRun())

    @property
    def scores(self) -> Scores | None:
        return Scores.of(self.run) if self.run else None

    def score(self, reference: Node | Sequence[Node] | None = None) -> Job:
        """Score what the agents found by themselves, from the threshold up. The result is `Scores`."""
        run, threshold = self.requiredRun(), self.minConfidence
        if run.record["origin"] != "agent":
            raise InputError(_("This run has no search of the whole study. Press Find first."))
        if reference is not None:
            self.setReference(reference)
        study, annotation = StudyNodes.of(run.volumes), self.reference
        scored = [one for one in run.findings if one.origin == "agent" and (one.confidence or 0) >= threshold]
        numbers = [one.number for one in scored]

        def addScores(result: dict[str, Any]) -> Scores:
            if not in_scene(run.table) or references(run.table, "BrainRL.Reference") != annotation:
                raise InputError(_("The run was deleted or its reference changed during scoring."))
            return Scores.write(run, study.frame, result, numbers, threshold)

        findings = [one.search() for one in scored]
        return self.submit("score_study", findings=findings, **self._annotated(run, study)).then(addScores)

    def goToOutcome(self, outcome: dict[str, Any]) -> None:
        """Center the views on one of `scores.outcomes`."""
        run = self.requiredRun()
        for finding in self.findings:
            if outcome["kind"] == "finding" and finding.number == outcome["number"]:
                self.selectFinding(finding)
        views.center_views(slicer.mrmlScene, run.to_world(outcome["center_mm"]))

    def plotOverlap(self) -> Job:
        """Chart the selected search's IoU and reward against the reference. The result is the chart."""
        run, replay, search = self.requiredRun(), self.requiredReplay(), self.requiredFinding().search()
        given = self._annotated(run, StudyNodes.of(run.volumes))

        def addChart(trace: dict[str, list[float]]) -> Node:
            required(in_scene(replay.browser), _("The finding was deleted before its chart was ready."))
            return showChart(replay.set_overlap(trace["iou"], trace["reward"]))

        return self.submit("trace_finding", finding=search, **given).then(addChart)

    def _search(self, study: StudyNodes, **options: Any) -> Job:
        given = {"target": self.target.name, "model": self.model(self.target.name), "step_gradcams": True}
        return self.submit("localize", study=study.read(), **given, **options)

    def _addRun(self, study: StudyNodes, result: Localization, origin: Origin, model: str | None) -> RunNodes:
        run = RunNodes.add(study, result, origin, model or "")
        self.selectRun(run)
        return run

    def _outliningModels(self) -> dict[str, str | None]:
        own, refiner = self.model(self.target.name), self.target.refiner
        return {"model": self.model(refiner), "tumor_model": own} if refiner else {"model": own}

    def _outline(self, study: StudyNodes, **where: Any) -> Job:
        def addOutline(result: Segmentation) -> OutlineNodes:
            outline = OutlineNodes.add(study, result)
            self._turnTo(outline)
            self.selectOutline(outline)
            self.setGradcamVisible(False)
            if result.lesions:
                views.center_views(slicer.mrmlScene, result.lesions[0].box.center_ras_mm)
            return outline

        given = {"target": self.target.name, **self._outliningModels(), **where}
        return self.submit("segment", study=study.read(), **given).then(addOutline)

    def _annotated(self, run: RunNodes, study: StudyNodes) -> dict[str, Any]:
        given = {"study": study.read(), "target": run.target.name, "model": run.record["model"] or None}
        return given | read_reference(self.reference, study.reference, run.target)


def _listed(nodes: Node | Sequence[Node] | None) -> list[Node]:
    return list(nodes) if isinstance(nodes, Sequence) else list(filter(None, [nodes]))
