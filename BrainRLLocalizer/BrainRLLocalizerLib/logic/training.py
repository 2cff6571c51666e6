"""From reviewed studies to a new model."""

import hashlib
from typing import Any

from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene.nodes import Node
from brainrl.scene.segments import read_mask, read_named
from brainrl.scene.studies import StudyNodes
from brainrl.scene.targets import HIPPOCAMPUS, TUMOR
from brainrl.worker.job import Job
from BrainRLCommon.logic import PathLike, casesPath
from BrainRLLocalizerLib.logic.search import SearchLogic


class TrainingLogic(SearchLogic):
    def train(
        self, data: PathLike, out: PathLike, preset: str = "default", fineTune: bool = True, **options: Any
    ) -> Job:
        """Train a localizer into the folder `out`, in a process of its own. The same call resumes.

        With `fineTune`, a tumor model starts from the chosen one. `options` go to `brainrl.jobs.train_tumor`
        or `train_hippocampus`, whose metrics are the result. `curves` grows meanwhile, and the new model
        joins the list.
        """
        if self.target == TUMOR:
            options = {"start_from": (self.model(TUMOR) or "shipped") if fineTune else None, **options}
        return self._train(f"train_{self.target}", out, data=casesPath(data), preset=preset, **options)

    def trainOutliner(self, data: PathLike, out: PathLike, preset: str = "default", **options: Any) -> Job:
        """The same for the agent that outlines tumors, with `brainrl.jobs.train_segment`."""
        options = {"tumor_model": self.model(TUMOR), **options}
        return self._train("train_segment", out, data=casesPath(data), preset=preset, **options)

    def exportFindings(self, data: PathLike) -> Job:
        """Add the run's study and its accepted boxes to the training cases. The result is its folder."""
        run = self.requiredRun()
        if run.target == HIPPOCAMPUS:
            raise InputError(_("A hippocampus model learns from masks. Add the study with its outline."))
        if any(finding.status == "unreviewed" for finding in self.findings):
            raise InputError(
                _("Accept or reject every listed finding first: the rest is learned as healthy.")
            )
        accepted = [finding for finding in run.findings if finding.status == "accepted"]
        for finding in accepted:
            if finding.search().plane and not finding.edited:
                complaint = _(
                    "Finding {number} covers one slice. Resize it to the whole lesion, or reject it."
                )
                raise InputError(complaint.format(number=finding.number))
        boxes = [finding.box for finding in accepted]
        return self._export("export_case", StudyNodes.of(run.volumes), data, boxes=boxes)

    def exportMask(self, data: PathLike, mask: Node) -> Job:
        """Add the chosen study to the training cases, with a segmentation or label map of the target."""
        if mask is None:
            raise InputError(_("There is no outline yet. Make one under Outline."))
        self.checkOwn(mask)
        study = self.targetStudy()
        if self.target == TUMOR:
            return self._export("export_case", study, data, mask=read_mask(mask, study.reference))
        labels, names = read_named(mask, study.reference)
        return self._export("export_case", study, data, target=self.target, mask=labels, segments=names)

    def _export(self, job: str, study: StudyNodes, data: PathLike, **lesions: Any) -> Job:
        cases, volumes = casesPath(data), study.read()
        # Named by its voxels: no patient's name, and no study twice, which could leak into validation.
        digest = hashlib.sha256(volumes[study.reference_name].array.tobytes("A")).hexdigest()
        folder = cases / f"case-{digest[:10]}"
        if folder.is_dir() and any(folder.glob("[!.]*")):
            raise InputError(
                _("This study is already there. To replace it, delete {folder}").format(folder=folder)
            )
        return self.submit(job, study=volumes, folder=folder, **lesions).then(lambda nothing: folder)
