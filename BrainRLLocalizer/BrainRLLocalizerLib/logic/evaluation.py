"""Scoring a run against the user's own annotation."""

from collections.abc import Sequence
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene import views
from brainrl.scene.nodes import Node, in_scene, references, set_references
from brainrl.scene.scores import Scores, read_reference, read_sided_reference
from brainrl.scene.studies import StudyNodes
from brainrl.scene.targets import HIPPOCAMPUS
from brainrl.worker.job import Job
from BrainRLCommon.logic import PathLike, casesPath, resultsPath
from BrainRLLocalizerLib.logic.search import SearchLogic


class EvaluationLogic(SearchLogic):
    @property
    def reference(self) -> list[Node]:
        """Kept with the run, so that one patient's annotation never scores another's findings."""
        return references(self.run.table, "BrainRL.Reference") if self.run else []

    def setReference(self, reference: Node | Sequence[Node] | None) -> None:
        """A segmentation, a label map, or ROIs. Scores against another reference are dropped."""
        nodes = list(reference) if isinstance(reference, Sequence) else list(filter(None, [reference]))
        self.checkOwn(*nodes)
        if nodes != self.reference:
            set_references(self.requiredRun().table, "BrainRL.Reference", nodes)
            if self.scores:
                self.scores.remove()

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
        return self.submit("score_study", findings=findings, **self._annotated(study)).then(addScores)

    def _annotated(self, study: StudyNodes) -> dict[str, Any]:
        run = self.requiredRun()
        given = {"study": study.read(), "target": run.target, "model": run.record["model"] or None}
        if run.target == HIPPOCAMPUS:
            return given | read_sided_reference(self.reference, study.reference)
        return given | {"reference": read_reference(self.reference, study.reference)}

    def evaluate(self, data: PathLike, out: PathLike, outlines: bool = False, **options: Any) -> Job:
        """Score the chosen model on labeled cases, in a process of its own. The result is the metrics.

        `options` go to `brainrl.jobs.evaluate_tumor` or `evaluate_hippocampus`. With `outlines`, a tumor's
        masks are scored by `evaluate_segment`; the hippocampus's always are.
        """
        job, models = f"evaluate_{self.target}", {"model": self.model(self.target)}
        if outlines and self.target != HIPPOCAMPUS:
            job, models = "evaluate_segment", {"model": self.model("segment"), "tumor_model": models["model"]}
        return self._runLong(job, data=casesPath(data), out=resultsPath(out), **models | options)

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
        given = self._annotated(StudyNodes.of(run.volumes))

        def addChart(trace: dict[str, list[float]]) -> Node:
            if not in_scene(replay.browser):
                raise InputError(_("The finding was deleted before its chart was ready."))
            chart = replay.set_overlap(trace["iou"], trace["reward"])
            self.showChart(chart)
            return chart

        return self.submit("trace_finding", finding=search, **given).then(addChart)
