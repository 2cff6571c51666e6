"""From reviewed studies to a new model."""

import hashlib
from typing import Any

from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene.nodes import Node
from brainrl.scene.segments import read_mask
from brainrl.scene.studies import StudyNodes
from brainrl.worker.job import Job
from BrainRLCommon.logic import PathLike, requiredPath
from BrainRLLocalizerLib.logic.search import TASK, SearchLogic


class TrainingLogic(SearchLogic):
    def train(
        self, data: PathLike, out: PathLike, preset: str = "default", fineTune: bool = True, **options: Any
    ) -> Job:
        """Train a localizer into the folder `out`, in a process of its own. The same call resumes.

        With `fineTune` it starts from the chosen model. `options` go to `brainrl.jobs.train_tumor`, whose
        metrics are the result. `curves` grows meanwhile, and the new model joins the list.
        """
        cases = requiredPath(data, _("Choose the folder of training cases."))
        parent = (self.model(TASK) or "shipped") if fineTune else None
        return self._train("train_tumor", out, data=cases, preset=preset, start_from=parent, **options)

    def exportFindings(self, data: PathLike) -> Job:
        """Add the run's study and its accepted boxes to the training cases. The result is its folder."""
        run = self.requiredRun()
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
        return self._export(StudyNodes.of(run.volumes), data, boxes=[finding.box for finding in accepted])

    def exportMask(self, data: PathLike, mask: Node) -> Job:
        """Add the chosen study to the training cases, with a segmentation or label map of its tumor."""
        if mask is None:
            raise InputError(_("There is no outline yet. Make one under Outline."))
        study = self.study()
        return self._export(study, data, mask=read_mask(mask, study.reference))

    def _export(self, study: StudyNodes, data: PathLike, **lesions: Any) -> Job:
        cases, volumes = requiredPath(data, _("Choose the folder of training cases.")), study.read()
        # Named by its voxels: no patient's name, and no study twice, which could leak into validation.
        digest = hashlib.sha256(volumes[study.reference_name].array.tobytes("A")).hexdigest()
        folder = cases / f"case-{digest[:10]}"
        if folder.is_dir() and any(folder.glob("[!.]*")):
            raise InputError(
                _("This study is already there. To replace it, delete {folder}").format(folder=folder)
            )
        return self.submit("export_case", study=volumes, folder=folder, **lesions).then(
            lambda nothing: folder
        )
