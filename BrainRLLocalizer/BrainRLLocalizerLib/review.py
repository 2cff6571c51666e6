"""The chosen target, run, finding and outline: selecting, reviewing and replaying."""

import sys

import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from brainrl.reviews import Decision
from brainrl.scene import markups, views
from brainrl.scene.findings import FindingNodes
from brainrl.scene.nodes import Node, nodes_of_class, remove_with_folder
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.ownership import shows_other_study
from brainrl.scene.replay import ReplayNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.studies import ResultNodes, VolumeNodes, reference_volume
from brainrl.targets import target_named
from brainrl.targets.target import Target
from brainrl.targets.tumor import TUMOR
from BrainRLCommon.logic import StudyLogic, required, showChart, storedNode, storedValue


class ReviewLogic(StudyLogic):
    """Methods that take `finding=None` act on the selected finding."""

    target: Target = storedValue("Target", TUMOR.name, target_named)
    """What is searched for, outlined, scored and trained."""
    minConfidence: float = storedValue("MinConfidence", "0.5", float)
    run: RunNodes | None = storedNode("Run", RunNodes)
    finding: FindingNodes | None = storedNode("Finding", FindingNodes)
    currentOutline: OutlineNodes | None = storedNode("Outline", OutlineNodes)

    def setTarget(self, target: str) -> None:
        self.setParameter("Target", target_named(target).name)
        self._followChoice()

    def requiredRun(self) -> RunNodes:
        return required(self.run, _("There are no findings yet. Press Find first."))

    def requiredFinding(self, finding: FindingNodes | None = None) -> FindingNodes:
        return required(finding or self.finding, _("Select a finding first."))

    def requiredReplay(self) -> ReplayNodes:
        return required(self.replay, _("Select a finding that an agent searched for."))

    def requiredOutline(self) -> OutlineNodes:
        return required(self.currentOutline, _("There is no outline yet."))

    def selectRun(self, run: RunNodes | None) -> None:
        """Show this run on its own study, and hide the others."""
        if run == self.run:
            return
        self.choose("Run", run.table if run else None)
        if run and run.volumes:
            self._turnTo(run)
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
            self.setParameter("Target", runs[-1].target.name if runs else "")
        self._followChoice()

    def setMinConfidence(self, threshold: float) -> None:
        self.setParameter("MinConfidence", threshold)
        self._keepSelectionListed()

    @property
    def findings(self) -> list[FindingNodes]:
        """Those of the current run that pass the threshold. `run.findings` has all."""
        return [one for one in self.run.findings if one.passes(self.minConfidence)] if self.run else []

    def selectFinding(self, finding: FindingNodes | None) -> None:
        """Center the views on a finding, and show its path and Grad-CAM."""
        if finding != self.finding and self.replay:
            self.replay.go_to()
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

    def setStatus(self, status: Decision, finding: FindingNodes | None = None) -> None:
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

    def setGradcamVisible(self, visible: bool) -> None:
        self.setParameter("Gradcam", bool(visible))
        self.updateDisplay()

    @property
    def replay(self) -> ReplayNodes | None:
        """The selected finding's search."""
        return ReplayNodes.find(self.finding) if self.finding else None

    def goToStep(self, step: int) -> None:
        self.requiredReplay().go_to(step)
        self.showStep()

    def play(self, playing: bool = True) -> None:
        self.requiredReplay().play(playing)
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
        chart = required(replay.chart(name), _("This search has no chart of {name}.").format(name=name))
        return showChart(chart)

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

    @property
    def outlines(self) -> list[OutlineNodes]:
        """Those of the chosen study and target."""
        return list(filter(self._isCurrent, OutlineNodes.all(slicer.mrmlScene)))

    def selectOutline(self, outline: OutlineNodes | None) -> None:
        self.choose("Outline", outline.segmentation if outline else None)
        self.showRefinementStep()

    def removeOutline(self) -> None:
        remove_with_folder(self.requiredOutline().segmentation)
        self.selectOutline(next(reversed(self.outlines), None))

    def editOutline(self) -> None:
        """Open the current outline in Segment Editor."""
        self.goToRefinementStep()
        self.editSegmentation(self.requiredOutline().segmentation)

    def goToRefinementStep(self, step: int = sys.maxsize) -> None:
        """By default, to the last. An empty outline has no steps."""
        if replay := self.requiredOutline().replay:
            replay.go_to(step)
            self.showRefinementStep()

    def showRefinementStep(self) -> None:
        """Show the current outline alone: an earlier step's mask, or at the last step the editable one."""
        for outline in OutlineNodes.all(slicer.mrmlScene):
            current, replay = outline == self.currentOutline, outline.replay
            replaying = replay is not None and not replay.at_end
            views.set_visible(outline.segmentation, current and not replaying)
            views.set_visible(replay and replay.mask, current and replaying)

    def _keepSelectionListed(self) -> None:
        if self.finding in self.findings:
            self.updateDisplay()
        else:
            self.selectFinding(next(iter(self.findings), None))

    def _turnTo(self, result: ResultNodes) -> None:
        """Choose a result's target and study, and show an image that it was made from."""
        self.setParameter("Target", result.target.name)
        self.setVolumes(self.volumes if self.isChosen(result.volumes) else result.volumes)
        views.show_study(reference_volume(result.volumes), result.volumes.values())

    def _showOwnImages(self) -> None:
        """If every view shows another study, the findings could not be seen."""
        volumes = self.run.volumes if self.run else {}
        layers = nodes_of_class(slicer.mrmlScene, views.LAYERS)
        if volumes and all(shows_other_study(one, volumes) for one in layers):
            views.show_study(reference_volume(volumes), volumes.values())

    def _followChoice(self) -> None:
        # Never one patient's boxes on another's images.
        if self.run is None or not self._isCurrent(self.run):
            self._showLatestRun()
        if self.currentOutline not in self.outlines:
            self.selectOutline(next(reversed(self.outlines), None))

    def _isCurrent(self, result: ResultNodes) -> bool:
        return result.target is self.target and self.isChosen(result.volumes)

    def _showLatestRun(self) -> None:
        self.selectRun(next(filter(self._isCurrent, reversed(RunNodes.all(slicer.mrmlScene))), None))
