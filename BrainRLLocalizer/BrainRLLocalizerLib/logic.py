"""The module's logic. To searching and reviewing, this file adds cohorts, reports and training."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import reference_sequence
from brainrl.reviews import Decision, findings_folder, read_result, run_id
from brainrl.scene.findings import FindingNodes
from brainrl.scene.nodes import Node
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.segments import read_annotation, read_named
from brainrl.scene.stored import StoredCase
from brainrl.scene.studies import StudyNodes
from brainrl.targets.tumor import TUMOR
from brainrl.worker.job import Job
from BrainRLCommon import settings
from BrainRLCommon.logic import PathLike, casesPath, required, requiredPath, resultsPath
from BrainRLCommon.workers import REFRESH_REPORTS
from BrainRLLocalizerLib.agents import AgentLogic


class BrainRLLocalizerLogic(AgentLogic):
    """Finds, reviews, outlines, scores, runs cohorts and trains. It needs no widget.

    logic = BrainRLLocalizerLogic()
    run = logic.localize().wait()
    logic.setStatus("accepted", run.findings[0])
    outline = logic.outline().wait()
    """

    _opening: tuple[Job, str] | None = None

    def runCohort(self, data: PathLike, out: PathLike, outline: bool = False, **options: Any) -> Job:
        """Search, or also outline, every case with the chosen target and models, for a `CohortNodes`.

        `options` go to `brainrl.jobs.run_cohort`, such as `workers=2`. The same call resumes.
        """
        models = self._outliningModels() if outline else {"model": self.model(self.target.name)}
        name = self.target.job("segment" if outline else "localize")
        return self._runCohort(name, data, out, **models | options)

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
        """Load a case's images, result and review in place of the last one's. Gives its `RunNodes`."""
        cohort = self.requiredCohort()
        if name not in self.worklist:
            raise InputError(_("{name}: not a finished case of this cohort.").format(name=name))
        self.saveCases()
        if self._opening:
            self._opening[0].cancel("")
        source = cohort.out / name

        def show(opened: dict[str, Any]) -> Any:
            self.saveCases()  # The user may have gone on deciding while the images were read.
            model = _modelOf(opened["result"].models["localizer"])
            case = _loaded(source) or StoredCase.add(slicer.mrmlScene, source, opened, model)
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
        required(names, _("No cohort with findings is open. Run one, or open its results, under Cohort."))
        # A case that is still loading, or could not be read, is passed over.
        pending = self._opening and (self._opening[0].error or not self._opening[0].done)
        current = self._opening[1] if self._opening and pending else self.caseName
        if current not in names:
            return self.openCase(next((name for name in names if not worklist[name]), names[0]))
        if not 0 <= (position := names.index(current) + offset) < len(names):
            self.saveCases()
            raise InputError(_("There is no further case. Your decisions are saved."))
        return self.openCase(names[position])

    def setStatus(self, status: Decision, finding: FindingNodes | None = None) -> None:
        super().setStatus(status, finding)
        if self.case:
            self._save(self.case)

    def setNote(self, note: str) -> None:
        """The reviewer's remark on the current run. It goes into the review and the report."""
        self.requiredRun().annotate(note=note)

    def saveReview(self) -> Job:
        """Save the case's review, even an empty one, and rebuild its page. The result is the page's path."""
        case = required(self.case, _("No case of a cohort is open."))
        self._save(case, evenUnchanged=True)
        case.take_stale_page()
        return self._rebuildPage(case)

    def saveCases(self, pages: bool = True) -> None:
        """Save what has changed in the cases that are loaded and, with `pages`, rebuild their reports."""
        for case in StoredCase.all(slicer.mrmlScene):
            self._save(case)
            if pages and case.take_stale_page():
                self._rebuildPage(case)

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
        found = run.as_localization(shown)
        warnings = [_("The whole study was not searched.")] * (run.record["origin"] != "agent")
        outlined: dict[str, Any] = {}
        if outline := self.currentOutline:
            record = outline.record
            kept = {key: record[key] for key in record if key not in ("warnings", "scope", "target")}
            outlined["outline"] = kept | {"segments": {}, "models": found.models | record["models"]}
            outlined["labels"], edits = self._agentsLabels(outline, study)
            warnings += [*record["warnings"], *edits]
        return self.submit(
            "brainrl.jobs.reviewing:report_findings",
            folder=folder,
            study=study.read(),
            found=replace(found, warnings=list(dict.fromkeys([*found.warnings, *warnings]))),
            review=run.review("", shown, lambda one: one.box),
            case_id=caseId,
            **outlined,
        )

    def train(
        self, data: PathLike, out: PathLike, preset: str = "default", fineTune: bool = True, **options: Any
    ) -> Job:
        """Train a localizer into the folder `out`, in a process of its own. The same call resumes.

        With `fineTune`, a model of lesions starts from the chosen one. `options` go to the target's job, such
        as `brainrl.jobs.train_tumor`, whose metrics are the result. `curves` grows meanwhile.
        """
        name = self.target.name
        if fineTune and not self.target.bilateral:
            shipped = "shipped" if settings.shippedFolder(name).is_dir() else None
            options = {"start_from": self.model(name) or shipped, **options}
        return self._train(f"train_{name}", out, data=casesPath(data), preset=preset, **options)

    def trainOutliner(self, data: PathLike, out: PathLike, preset: str = "default", **options: Any) -> Job:
        """The same for the agent that outlines tumors, with `brainrl.jobs.train_segment`."""
        options = {"tumor_model": self.model(TUMOR.name), **options}
        return self._train("train_segment", out, data=casesPath(data), preset=preset, **options)

    def evaluate(self, data: PathLike, out: PathLike, outlines: bool = False, **options: Any) -> Job:
        """Score the chosen model on labeled cases, in a process of its own. The result is the metrics.

        `options` go to the target's job, such as `brainrl.jobs.evaluate_tumor`. With `outlines`, a target's
        refiner is scored, as by `evaluate_segment`. A bilateral target's masks always are.
        """
        task, models = self.target.name, {"model": self.model(self.target.name)}
        if outlines:
            task, models = self.target.models[-1], self._outliningModels()
        folders = {"data": casesPath(data), "out": resultsPath(out)}
        return self._runLong(f"evaluate_{task}", **folders, **models | options)

    def exportFindings(self, data: PathLike) -> Job:
        """Add the run's study and its accepted boxes to the training cases. The result is its folder."""
        run = self.requiredRun()
        if run.target.bilateral:
            complaint = _("A {target} model learns from masks. Add the study with its outline.")
            raise InputError(complaint.format(target=run.target.name))
        decided = all(finding.status != "unreviewed" for finding in self.findings)
        required(decided, _("Accept or reject every listed finding first: the rest is learned as healthy."))
        accepted = [finding for finding in run.findings if finding.status == "accepted"]
        for finding in (one for one in accepted if one.search().plane and not one.edited):
            complaint = _("Finding {number} covers one slice. Resize it to the whole lesion, or reject it.")
            raise InputError(complaint.format(number=finding.number))
        return self._export(StudyNodes.of(run.volumes), data, boxes=[finding.box for finding in accepted])

    def exportMask(self, data: PathLike, mask: Node) -> Job:
        """Add the chosen study to the training cases, with a segmentation or label map of the target."""
        self.checkOwn(required(mask, _("There is no outline yet. Make one under Outline.")))
        study = self.targetStudy()
        labels, names = read_annotation(mask, study.reference, self.target)
        return self._export(study, data, mask=labels, segments=names)

    def _export(self, study: StudyNodes, data: PathLike, **lesions: Any) -> Job:
        cases, volumes = casesPath(data), study.read()
        # Named by its voxels: no patient's name, and no study twice, which could leak into validation.
        digest = hashlib.sha256(volumes[reference_sequence(study.volumes)].array.tobytes("A")).hexdigest()
        folder = cases / f"case-{digest[:10]}"
        if folder.is_dir() and any(folder.glob("[!.]*")):
            complaint = _("This study is already there. To replace it, delete {folder}")
            raise InputError(complaint.format(folder=folder))
        job = self.submit("export_case", study=volumes, folder=folder, target=self.target.name, **lesions)
        return job.then(lambda nothing: folder)

    def _agentsLabels(self, outline: OutlineNodes, study: StudyNodes) -> tuple[Volume | None, list[str]]:
        """The mask that the volumes are of, and a warning if the reviewer has changed it."""
        if not (outline.replay and (last := outline.replay.mask)):
            return None, []
        self.goToRefinementStep()
        labels, now = (read_named(node, study.reference)[0] for node in (last, outline.segmentation))
        if np.array_equal(labels.array > 0, now.array > 0):
            return labels, []
        note = _("The reviewer has edited or hidden part of the outline, which now measures {ml:.2f} mL.")
        return labels, [note.format(ml=np.count_nonzero(now.array) * now.grid.voxel_mm3 / 1000)]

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


def _loaded(source: Path) -> StoredCase | None:
    """The case, if this very result of it is still in the scene."""
    wanted = source, run_id(read_result(findings_folder(source)))
    loaded = (one for one in StoredCase.all(slicer.mrmlScene) if one.run.volumes)
    return next((one for one in loaded if (one.source, one.record["run"]) == wanted), None)


def _modelOf(card: dict[str, Any]) -> str:
    """A result names its model, but not where that lies."""
    own = settings.ownModels(card["task"])
    return str(next((one for one in own if settings.cardOf(one).get("name") == card["name"]), ""))
