"""The report of the study on screen."""

from dataclasses import replace
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from brainrl.imaging.geometry import Volume
from brainrl.results import Localization
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.reviews import review_of
from brainrl.scene.runs import KEPT
from brainrl.scene.segments import read_named
from brainrl.scene.studies import StudyNodes
from brainrl.scene.volumes import BLANK, read_volume
from brainrl.worker.job import Job
from BrainRLCommon.logic import PathLike, requiredPath
from BrainRLLocalizerLib.logic.worklist import WorklistLogic


class ReportingLogic(WorklistLogic):
    @property
    def isReviewingCase(self) -> bool:
        return self.case is not None and self.case.run == self.run

    def writeReport(self, folder: PathLike | None = None, caseId: str = "") -> Job:
        """Write the current run, its review and its outline as a new HTML file. The result is its path.

        With no `folder`, a worklist's case gets its own page rebuilt. `caseId` must not be a patient's name.
        """
        run = self.requiredRun()
        if not folder and self.isReviewingCase:
            return self.saveReview()
        folder, study = requiredPath(folder, _("Choose a folder for the report.")), StudyNodes.of(run.volumes)
        # Up to the last listed one, so that the report numbers them as the panel does.
        last = max((one.number for one in self.findings if one.origin == "agent"), default=0)
        shown = [one for one in run.findings if one.origin == "agent" and one.number <= last]
        gradcam = read_volume(run.gradcam) if run.gradcam else BLANK
        found = Localization(
            [one.search() for one in shown],
            gradcam,
            None,
            target=run.target,
            **{key: run.record[key] for key in KEPT},
        )
        warnings = [_("The whole study was not searched.")] * (run.record["origin"] != "agent")
        outlined: dict[str, Any] = {}
        if outline := self.currentOutline:
            record = outline.record
            outlined["outline"] = {
                key: record[key] for key in record if key not in ("warnings", "scope", "target")
            }
            outlined["outline"] |= {"segments": {}, "models": found.models | record["models"]}
            outlined["labels"], edits = self._agentsLabels(outline, study)
            warnings += [*record["warnings"], *edits]
        return self.submit(
            "brainrl.jobs.reviewing:report_findings",
            folder=folder,
            study=study.read(),
            found=replace(found, warnings=list(dict.fromkeys([*found.warnings, *warnings]))),
            review=review_of(run, "", shown, lambda one: one.box),
            case_id=caseId,
            **outlined,
        )

    def _agentsLabels(self, outline: OutlineNodes, study: StudyNodes) -> tuple[Volume | None, list[str]]:
        """The mask that the volumes are of, and a warning if the reviewer has changed it."""
        if outline.browser is None or outline.replayed is None:
            return None, []
        self.goToRefinementStep(outline.browser.GetNumberOfItems())
        labels, now = (
            read_named(node, study.reference)[0] for node in (outline.replayed, outline.segmentation)
        )
        if np.array_equal(labels.array > 0, now.array > 0):
            return labels, []
        note = _("The reviewer has edited or hidden part of the outline, which now measures {ml:.2f} mL.")
        return labels, [note.format(ml=np.count_nonzero(now.array) * now.grid.voxel_mm3 / 1000)]
