"""Running a cohort, and stepping through its results to review them."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.reviews import findings_folder, read_result, run_id
from brainrl.scene.findings import FindingNodes, Status
from brainrl.scene.stored import StoredCase
from brainrl.scene.studies import reference_volume
from brainrl.scene.targets import TUMOR
from brainrl.worker.job import Job
from BrainRLCommon import models
from BrainRLCommon.cohorts import CohortLogic
from BrainRLCommon.logic import PathLike
from BrainRLCommon.workers import REFRESH_REPORTS
from BrainRLLocalizerLib.logic.outlining import OUTLINE_TASK, OutliningLogic


class WorklistLogic(OutliningLogic, CohortLogic):
    _opening: tuple[Job, str] | None = None

    def runCohort(self, data: PathLike, out: PathLike, outline: bool = False, **options: object) -> Job:
        """Search, or also outline, every case with the chosen target and models. The result is a `Cohort`.

        The command line does the work, and `options` are its own, such as `workers=2`. The same call resumes.
        """
        given: dict[str, object] = {"target": self.target, "model": self.model(self.target)}
        if outline and self.target == TUMOR:
            given |= {"model": self.model(OUTLINE_TASK), "tumor_model": self.model(TUMOR)}
        return self._runCohort(["segment" if outline else "localize"], data, out, **given | options)

    @property
    def worklist(self) -> dict[str, str]:
        """The open cohort's finished cases, each with `reviewed` if it has a review."""
        return self.cohort.cases("done", "review") if self.cohort else {}

    @property
    def case(self) -> StoredCase | None:
        """The worklist's case whose images are chosen."""
        loaded = StoredCase.all(slicer.mrmlScene)
        return next((one for one in loaded if self.isChosen(one.run.volumes)), None)

    @property
    def caseName(self) -> str | None:
        case, cohort = self.case, self.cohort
        return case.source.name if case and cohort and case.source.parent == cohort.out else None

    def openCase(self, name: str) -> Job:
        """Load a case's images, result and review in place of the last one's. The result is its `Run`."""
        cohort = self.requiredCohort()
        if name not in self.worklist:
            raise InputError(_("{name}: not a finished case of this cohort.").format(name=name))
        self.saveCases()
        if self._opening:
            self._opening[0].cancel("")
        source = cohort.out / name

        def show(opened: dict[str, Any]) -> Any:
            self.saveCases()  # The user may have gone on deciding while the images were read.
            case = self._loaded(source) or StoredCase.add(
                slicer.mrmlScene, source, opened, self._modelOf(opened)
            )
            self.selectRun(case.run)
            slicer.app.applicationLogic().FitSliceToAll()
            self.setGradcamVisible(self.gradcamVisible)
            self.selectFinding(next(iter(self.findings), None))
            for other in StoredCase.all(slicer.mrmlScene):
                if other != case:
                    other.unload()
            return case.run

        job = self.submit("brainrl.jobs.reviewing:open_case", data=cohort.data, out=cohort.out, case=name)
        self._opening = job, name
        return job.then(show)

    def stepCase(self, offset: int = 1) -> Job:
        """Open the next or the previous case. With none open, the first that has no review."""
        worklist, names = self.worklist, list(self.worklist)
        if not names:
            raise InputError(
                _("No cohort with findings is open. Run one, or open its results, under Cohort.")
            )
        # A case that is still loading, or could not be read, is passed over.
        pending = self._opening and (self._opening[0].error or not self._opening[0].done)
        current = self._opening[1] if self._opening and pending else self.caseName
        if current not in names:
            return self.openCase(next((name for name in names if not worklist[name]), names[0]))
        if not 0 <= (position := names.index(current) + offset) < len(names):
            self.saveCases()
            raise InputError(_("There is no further case. Your decisions are saved."))
        return self.openCase(names[position])

    def setStatus(self, status: Status, finding: FindingNodes | None = None) -> None:
        super().setStatus(status, finding)
        if self.case:
            self._save(self.case)

    def setNote(self, note: str) -> None:
        """The reviewer's remark on the current run. It goes into the review and the report."""
        self.requiredRun().annotate(note=note)

    def saveReview(self) -> Job:
        """Save the case's review, even an empty one, and rebuild its page. The result is the page's path."""
        if (case := self.case) is None:
            raise InputError(_("No case of a cohort is open."))
        self._save(case, evenUnchanged=True)
        case.take_stale_page()
        return self._rebuildPage(case)

    def saveCases(self, pages: bool = True) -> None:
        """Save what has changed in the cases that are loaded and, with `pages`, rebuild their reports."""
        for case in StoredCase.all(slicer.mrmlScene):
            self._save(case)
            if pages and case.take_stale_page():
                self._rebuildPage(case)

    def _save(self, case: StoredCase, evenUnchanged: bool = False) -> None:
        try:
            written = case.save(evenUnchanged)
        except InputError as error:
            advice = _("Your review is still in the scene. To go on without it, delete the run under Review.")
            raise InputError(f"{error}. {advice}") from error
        if written and self.cohort and self.cohort.out == case.source.parent:
            self.cohort.mark_reviewed(case.source.name)

    def _rebuildPage(self, case: StoredCase) -> Job:
        return self.submit(REFRESH_REPORTS, out=case.source.parent, case=case.source.name)

    def _loaded(self, source: Path) -> StoredCase | None:
        """The case, if this very result of it is still in the scene."""
        wanted = source, run_id(read_result(findings_folder(source)))
        loaded = (one for one in StoredCase.all(slicer.mrmlScene) if reference_volume(one.run.volumes))
        return next((one for one in loaded if (one.source, one.record["run"]) == wanted), None)

    def _modelOf(self, opened: dict[str, Any]) -> str:
        """A result names its model, but not where that lies."""
        card = opened["result"]["models"]["localizer"]
        own = (
            one for one in models.ownModels(card["task"]) if models.cardOf(one).get("name") == card["name"]
        )
        return str(next(own, ""))
