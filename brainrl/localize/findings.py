"""Between the user's space and the agents': starts on the way in, findings and Grad-CAM on the way out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import PLANE_AXES, Volume, as_slices
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample, trimmed
from brainrl.imaging.study import Study
from brainrl.localize.localizer import LIKELY, Detection, Localizer
from brainrl.localize.starts import around
from brainrl.localize.trajectory import Answer
from brainrl.localize.views import TUMOR_CODE, SearchImage
from brainrl.progress import Stopwatch
from brainrl.results import LESION, NOTHING_HERE, Localization, Start
from brainrl.rl.fallback import device_warnings
from brainrl.storage.models import ModelCard
from brainrl.targets.target import Target

_SLICES_ONLY = (
    "This model searches single slices. Its confidence is a softmax of Q-values, not a probability."
)
_HEAT_MARGIN = 8  # Voxels: more than half a thick slice, over which the map is averaged.


@dataclass(frozen=True, eq=False)
class Search:
    """`field` is the part of `study` that was searched. `evidence` lies on it, as [region, x, y, z]."""

    target: Target
    study: PreparedStudy
    field: PreparedStudy
    evidence: np.ndarray | None
    answers: Sequence[Answer] = ()
    warnings: Sequence[str] = ()

    def localization(
        self, study: Study, card: ModelCard, stopwatch: Stopwatch, step_gradcams: bool = False
    ) -> Localization:
        field = self.field
        with stopwatch.stage("gradcam"):
            canvas = np.zeros(field.grid.shape, np.float32)
            findings = [answer.finding(field.grid, canvas, step_gradcams) for answer in self.answers]
            heat = trimmed(Volume(canvas * field.brain, field.grid.affine), _HEAT_MARGIN)
            gradcam = resample(heat, study.reference.grid)
        return Localization(
            findings=sorted(findings, key=lambda finding: -finding.confidence),
            gradcam=gradcam,
            midline_ras_mm=field.center_ras_mm,
            reference=study.reference_name,
            inputs=study.inputs,
            models={"localizer": card.summary},
            preprocessing=field.steps,
            warnings=[*field.warnings, *self.warnings, *device_warnings()],
            timings_s=stopwatch.seconds,
            scope=card.scope,
            rightward_ras=field.rightward_ras,
            brain=Volume(self.study.brain, self.study.grid.affine),
            target=self.target.name,
        )


def search_lesions(
    localizer: Localizer,
    card: ModelCard,
    study: PreparedStudy,
    stopwatch: Stopwatch,
    starts: Sequence[Start] | None = (),
    min_confidence: float = 0.5,
) -> Search:
    """From `starts` or, without any, everywhere. With None, there is only the evidence and no search."""
    if not set(study.sequences) & set(card.inputs):
        raise InputError(f"the model {card.name} needs one or more of {', '.join(card.inputs)}")
    placed = [(bounds_of_start(start, study), start.plane) for start in starts or ()]
    with stopwatch.stage("evidence"):
        image, evidence = localizer.look(study)
    with stopwatch.stage("search"):
        found = [_answer(localizer, image, study.sequences, *start) for start in placed]
        if starts is not None and not starts:
            detections = localizer.find(image, study.sequences)
            found = [(LESION, one) for one in detections if one.confidence >= min_confidence]
    answers = [Answer(label, localizer.agent(one.plane), image, one) for label, one in found]
    warnings = localizer.target.search_limits(study.sequences) if localizer.evidence else [_SLICES_ONLY]
    return Search(localizer.target, study, study, evidence, answers, warnings)


def _answer(
    localizer: Localizer, image: SearchImage, sequences: tuple[str, ...], start: np.ndarray, plane: str | None
) -> tuple[str, Detection]:
    """The search from a user's start, and its label. From a start on evidence, an unsure box is a lesion."""
    (found,) = localizer.search_from(image, sequences, [start], plane)
    center = np.floor(start.mean(axis=0)).astype(int).clip(0, np.subtract(image.brain.shape, 1))
    on_evidence = image.evidence is not None and image.evidence[*center] >= TUMOR_CODE
    return LESION if found.confidence >= LIKELY or on_evidence else NOTHING_HERE, found


def bounds_of_start(start: Start, prepared: PreparedStudy) -> np.ndarray:
    """The user's point or box on the prepared grid."""
    box = start.box
    if start.plane is not None and start.plane not in PLANE_AXES:
        raise InputError(f"not a plane; choose one of {', '.join(PLANE_AXES)}", about=start.plane)
    if not np.isfinite(box.corners_ras_mm).all() or (box.size_mm < 0).any():
        raise InputError("a start needs a finite center, and a size that is not negative")
    bounds = prepared.grid.bounds_of(box)
    if not box.size_mm.any():
        bounds = around(bounds[0])
    covered = np.array([np.floor(bounds[0]), np.floor(bounds[1]) + 1])
    if not prepared.brain[as_slices(covered.clip(0, prepared.grid.shape))].any():
        center = ", ".join(f"{position:.0f}" for position in box.center_ras_mm)
        raise InputError(f"the start at RAS ({center}) mm lies outside the brain")
    return bounds
