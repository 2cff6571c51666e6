"""Turning findings, a box or a rough mask into a segmentation."""

from collections.abc import Sequence
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene import views
from brainrl.scene.markups import read_drawn_box
from brainrl.scene.nodes import Node, remove_with_folder
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.segments import read_mask
from brainrl.scene.sequences import go_to_step
from brainrl.scene.studies import StudyNodes
from brainrl.scene.targets import HIPPOCAMPUS, TUMOR
from brainrl.segment.results import Segmentation
from brainrl.worker.job import Job
from BrainRLLocalizerLib.logic.search import SearchLogic

OUTLINE_TASK = "segment"


class OutliningLogic(SearchLogic):
    """Each job's result is a new `OutlineNodes`, so earlier ones keep their edits."""

    def outline(self) -> Job:
        """Outline the listed findings that are not rejected, as they are now. With no run, search first."""
        study = self.targetStudy()
        if self.run is None:
            return self._outline(study, min_confidence=self.minConfidence, keep_prepared=self.keepPrepared)
        kept = [finding for finding in self.findings if finding.is_kept]
        if not kept:
            raise InputError(_("No finding is left to outline. Lower the confidence, or draw a box."))
        if self.target == HIPPOCAMPUS:
            return self.outlineBoxes([finding.roi for finding in kept])
        # As on the command line, a tumor may reach beyond an agent's box. The user's own box limits it.
        limits = [one for one in kept if one.edited or one.origin == "drawn"]
        found = [one.box for one in kept if one not in limits]
        return self._outline(study, findings=found, boxes=[read_drawn_box(one.roi) for one in limits])

    def outlineBoxes(self, rois: Node | Sequence[Node] | None) -> Job:
        if not rois:
            raise InputError(_("Draw or choose a box first."))
        rois = rois if isinstance(rois, Sequence) else [rois]
        self.checkOwn(*rois)
        return self._outline(self.targetStudy(), boxes=list(map(read_drawn_box, rois)))

    def refine(self, mask: Node | None) -> Job:
        """Let the agent correct a rough segmentation or label map, which is hidden but kept."""
        if mask is None:
            raise InputError(_("Paint or choose a mask first."))
        if self.target == HIPPOCAMPUS:
            raise InputError(_("Only a tumor's mask can be refined. Outline the hippocampus, then edit it."))
        self.checkOwn(mask)
        study = self.study()

        def hideRoughMask(outline: OutlineNodes) -> OutlineNodes:
            views.set_visible(mask, False)
            return outline

        return self._outline(study, mask=read_mask(mask, study.reference)).then(hideRoughMask)

    @property
    def outlines(self) -> list[OutlineNodes]:
        """Those of the chosen study and target."""
        return list(filter(self._isCurrent, OutlineNodes.all(slicer.mrmlScene)))

    @property
    def currentOutline(self) -> OutlineNodes | None:
        segmentation = self.chosen("Outline")
        return OutlineNodes(segmentation) if segmentation else None

    def requiredOutline(self) -> OutlineNodes:
        if self.currentOutline is None:
            raise InputError(_("There is no outline yet."))
        return self.currentOutline

    def selectOutline(self, outline: OutlineNodes | None) -> None:
        self.choose("Outline", outline.segmentation if outline else None)
        self.showRefinementStep()

    def removeOutline(self) -> None:
        remove_with_folder(self.requiredOutline().segmentation)
        self.selectOutline(next(reversed(self.outlines), None))

    def editOutline(self) -> None:
        """Open the current outline in Segment Editor."""
        outline = self.requiredOutline()
        if outline.browser:
            self.goToRefinementStep(outline.browser.GetNumberOfItems())
        self.editSegmentation(outline.segmentation)

    def goToRefinementStep(self, step: int) -> None:
        if (browser := self.requiredOutline().browser) is None:
            raise InputError(_("An empty outline has no steps."))
        go_to_step(browser, step)
        self.showRefinementStep()

    def showRefinementStep(self) -> None:
        """Show the current outline alone: an earlier step's mask, or at the last step the editable one."""
        for outline in OutlineNodes.all(slicer.mrmlScene):
            current, replaying = outline == self.currentOutline, outline.replaying
            views.set_visible(outline.segmentation, current and not replaying)
            views.set_visible(outline.replayed, current and replaying)

    def _followChoice(self) -> None:
        super()._followChoice()
        if self.currentOutline not in self.outlines:
            self.selectOutline(next(reversed(self.outlines), None))

    def _outline(self, study: StudyNodes, **where: Any) -> Job:
        if self.target == HIPPOCAMPUS:
            job, models = "segment_hippocampus", {"model": self.model(HIPPOCAMPUS)}
        else:
            job, models = "segment", {"model": self.model(OUTLINE_TASK), "tumor_model": self.model(TUMOR)}
        return self.submit(job, study=study.read(), **models, **where).then(
            lambda result: self._addOutline(study, result)
        )

    def _addOutline(self, study: StudyNodes, result: Segmentation) -> OutlineNodes:
        outline = OutlineNodes.add(study, result)
        self._turnTo(outline.target, study.volumes)
        self.selectOutline(outline)
        self.setGradcamVisible(False)
        if result.lesions:
            views.center_views(slicer.mrmlScene, result.lesions[0].box.center_ras_mm)
        return outline
