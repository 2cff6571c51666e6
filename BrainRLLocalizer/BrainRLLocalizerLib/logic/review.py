"""The current run and finding: selecting, reviewing and replaying."""

import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene import markups, views
from brainrl.scene.findings import FindingNodes, Status
from brainrl.scene.nodes import Node, nodes_of_class, remove_with_folder
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.ownership import shows_other_study
from brainrl.scene.replay import ReplayNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.sequences import go_to_step, set_playing
from brainrl.scene.studies import VolumeNodes, reference_volume
from brainrl.scene.targets import TARGETS, TUMOR
from BrainRLCommon.logic import StudyLogic

DEFAULT_CONFIDENCE = 0.5


class ReviewLogic(StudyLogic):
    """Methods that take `finding=None` act on the selected finding."""

    @property
    def target(self) -> str:
        """`tumor` or `hippocampus`: what is searched for, outlined, scored and trained."""
        return self.parameter("Target", TUMOR)

    def setTarget(self, target: str) -> None:
        if target not in TARGETS:
            raise InputError(
                _("{target}: not one of {names}.").format(target=target, names=", ".join(TARGETS))
            )
        self.setParameter("Target", target)
        self._followChoice()

    @property
    def run(self) -> RunNodes | None:
        table = self.chosen("Run")
        return RunNodes(table) if table else None

    def requiredRun(self) -> RunNodes:
        if self.run is None:
            raise InputError(_("There are no findings yet. Press Find first."))
        return self.run

    def selectRun(self, run: RunNodes | None) -> None:
        """Show this run on its own study, and hide the others."""
        if run == self.run:
            return
        self.choose("Run", run.table if run else None)
        if run and run.volumes:
            self._turnTo(run.target, run.volumes)
        self.selectFinding(next(iter(self.findings), None))
        if run and (whole := run.brain or (self.finding and self.finding.roi)):
            views.center_3d(whole)

    def removeRun(self) -> None:
        """Delete the current run, with its review."""
        remove_with_folder(self.requiredRun().table)
        self._showLatestRun()

    def setVolumes(self, volumes: VolumeNodes) -> None:
        super().setVolumes(volumes)
        if not self.parameter("Target"):  # A scene from the command line opens on its own target.
            runs = [run for run in RunNodes.all(slicer.mrmlScene) if self.isChosen(run.volumes)]
            self.setParameter("Target", runs[-1].target if runs else "")
        self._followChoice()

    @property
    def minConfidence(self) -> float:
        return float(self.parameter("MinConfidence", str(DEFAULT_CONFIDENCE)))

    def setMinConfidence(self, threshold: float) -> None:
        self.setParameter("MinConfidence", threshold)
        self._keepSelectionListed()

    @property
    def findings(self) -> list[FindingNodes]:
        """Those of the current run that pass the threshold. `run.findings` has all."""
        return [one for one in self.run.findings if one.passes(self.minConfidence)] if self.run else []

    @property
    def finding(self) -> FindingNodes | None:
        roi = self.chosen("Finding")
        return FindingNodes(roi) if roi else None

    def selectFinding(self, finding: FindingNodes | None) -> None:
        """Center the views on a finding, and show its path and Grad-CAM."""
        if finding != self.finding and self.replay:
            go_to_step(self.replay.browser, self.replay.browser.GetNumberOfItems())
        self.choose("Finding", finding.roi if finding else None)
        if finding:
            if finding.origin != "drawn":
                ReplayNodes.of(finding)
            self._showOwnImages()
            views.center_views(slicer.mrmlScene, finding.box.center_ras_mm)
        self.updateDisplay()

    def selectNext(self, offset: int = 1) -> None:
        if findings := self.findings:
            position = findings.index(self.finding) + offset if self.finding in findings else 0
            self.selectFinding(findings[position % len(findings)])

    def setStatus(self, status: Status, finding: FindingNodes | None = None) -> None:
        """`accepted`, `rejected` or `unreviewed`."""
        self.requiredFinding(finding).set_status(status)
        self._keepSelectionListed()

    def resize(self, size_mm: ArrayLike, finding: FindingNodes | None = None) -> None:
        self.requiredFinding(finding).resize(size_mm)
        self.updateDisplay()

    def restore(self, finding: FindingNodes | None = None) -> None:
        """Go back to the agent's box."""
        self.requiredFinding(finding).restore()
        self._keepSelectionListed()

    def setEditable(self, editable: bool) -> None:
        """Show or hide the handles that move and resize the selected finding."""
        markups.set_editable(self.requiredFinding().roi, editable)

    @property
    def gradcamVisible(self) -> bool:
        return self.parameter("Gradcam", "True") == "True"

    def setGradcamVisible(self, visible: bool) -> None:
        self.setParameter("Gradcam", bool(visible))
        self.updateDisplay()

    @property
    def replay(self) -> ReplayNodes | None:
        """The selected finding's search."""
        return ReplayNodes.find(self.finding) if self.finding else None

    def goToStep(self, step: int) -> None:
        go_to_step(self.requiredReplay().browser, step)
        self.showStep()

    def play(self, playing: bool = True) -> None:
        set_playing(self.requiredReplay().browser, playing)
        self.showStep()

    def showStep(self) -> None:
        """Move the slices with the agent's box. At the last step the finding's own box takes its place."""
        replay = self.requiredReplay()
        replay.show(self.requiredFinding().path, not replay.at_end or replay.browser.GetPlaybackActive())
        if replay.box:
            views.center_views(slicer.mrmlScene, markups.read_box(replay.box).center_ras_mm, pan=False)

    def plot(self, name: str) -> Node:
        """Show the selected search's chart of `position`, `size` or `q_values`."""
        replay = self.requiredReplay()
        replay.plot_search(self.requiredFinding().search())  # Its image may have been moved since.
        chart = replay.chart(name)
        if chart is None:
            raise InputError(_("This search has no chart of {name}.").format(name=name))
        self.showChart(chart)
        return chart

    def requiredReplay(self) -> ReplayNodes:
        if self.replay is None:
            raise InputError(_("Select a finding that an agent searched for."))
        return self.replay

    def updateDisplay(self) -> None:
        """Show the current run's findings that pass the threshold, and the selected one's search."""
        listed, selected = self.findings, self.finding
        for run in RunNodes.all(slicer.mrmlScene):
            views.set_visible(run.brain, run == self.run)
            for finding in run.findings:
                finding.show(finding in listed, finding == selected)
                if replay := ReplayNodes.find(finding):
                    replay.show(finding.path, finding == selected and not replay.at_end)
        overlay = self.run and self.replay and (self.replay.gradcam or self.run.gradcam)
        views.show_overlay(slicer.mrmlScene, overlay if self.gradcamVisible else None)
        if self.run:
            self.run.update_table()

    def _keepSelectionListed(self) -> None:
        if self.finding in self.findings:
            self.updateDisplay()
        else:
            self.selectFinding(next(iter(self.findings), None))

    def _turnTo(self, target: str, volumes: VolumeNodes) -> None:
        """Choose a result's target and study, and show an image that it was made from."""
        self.setParameter("Target", target)
        self.setVolumes(self.volumes if self.isChosen(volumes) else volumes)
        views.show_study(reference_volume(volumes), list(volumes.values()))

    def _showOwnImages(self) -> None:
        """If every view shows another study, the findings could not be seen."""
        volumes = self.run.volumes if self.run else {}
        layers = nodes_of_class(slicer.mrmlScene, "vtkMRMLSliceCompositeNode")
        if volumes and all(shows_other_study(one, volumes) for one in layers):
            views.show_study(reference_volume(volumes), list(volumes.values()))

    def _followChoice(self) -> None:
        # Never one patient's boxes on another's images.
        if self.run is None or not self._isCurrent(self.run):
            self._showLatestRun()

    def _isCurrent(self, result: RunNodes | OutlineNodes) -> bool:
        return result.target == self.target and self.isChosen(result.volumes)

    def _showLatestRun(self) -> None:
        runs = list(filter(self._isCurrent, RunNodes.all(slicer.mrmlScene)))
        self.selectRun(runs[-1] if runs else None)

    def requiredFinding(self, finding: FindingNodes | None = None) -> FindingNodes:
        finding = finding or self.finding
        if finding is None:
            raise InputError(_("Select a finding first."))
        return finding
