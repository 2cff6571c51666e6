"""Between the user's space and the agents': starts on the way in, findings and Grad-CAM on the way out."""

from collections.abc import Sequence

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, as_slices
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample, trimmed
from brainrl.imaging.study import Study
from brainrl.localize.localizer import LIKELY, Detection, Localizer
from brainrl.localize.starts import around
from brainrl.localize.trajectory import as_finding
from brainrl.localize.views import PLANE_AXES, TUMOR_CODE, SearchImage
from brainrl.progress import Stopwatch
from brainrl.results import LESION, NOTHING_HERE, Localization, Start
from brainrl.rl.fallback import device_warnings
from brainrl.storage.models import ModelCard

_HEAT_MARGIN = 8  # Voxels: more than half a thick slice, over which the map is averaged.


def localize_prepared(
    localizer: Localizer,
    card: ModelCard,
    study: Study,
    prepared: PreparedStudy,
    stopwatch: Stopwatch,
    *,
    starts: Sequence[Start] = (),
    min_confidence: float = 0.5,
    step_gradcams: bool = False,
    search: bool = True,
    keep_prepared: bool = False,
) -> tuple[Localization, np.ndarray | None]:
    """The findings, and the evidence network's [region, x, y, z] probabilities on the prepared grid.

    Without `search` there are no findings, for a caller that needs only the evidence.
    """
    if not set(prepared.sequences) & set(card.inputs):
        raise InputError(f"the model {card.name} needs one or more of {', '.join(card.inputs)}")
    start_bounds = [bounds_of_start(start, prepared) for start in starts]
    with stopwatch.stage("evidence"):
        image, probabilities = localizer.look(prepared)
    with stopwatch.stage("search"):
        if starts:
            answers = [
                _answer(localizer, image, prepared.sequences, bounds, start.plane)
                for start, bounds in zip(starts, start_bounds, strict=True)
            ]
            answers.sort(key=lambda answer: -answer[1].confidence)
        else:
            found = localizer.find(image, prepared.sequences) if search else []
            answers = [(LESION, one) for one in found if one.confidence >= min_confidence]
    with stopwatch.stage("gradcam"):
        canvas = np.zeros(prepared.grid.shape, np.float32)
        findings = [
            as_finding(label, localizer.agent(one.plane), image, one, prepared.grid, canvas, step_gradcams)
            for label, one in answers
        ]
        heat = trimmed(Volume(canvas * prepared.brain, prepared.grid.affine), _HEAT_MARGIN)
        gradcam = resample(heat, study.reference.grid)
    result = Localization(
        findings=findings,
        gradcam=gradcam,
        midline_ras_mm=prepared.center_ras_mm,
        reference=study.reference_name,
        inputs=study.inputs,
        models={"localizer": card.summary},
        preprocessing=prepared.steps,
        warnings=[*prepared.warnings, *_warnings(localizer, prepared.sequences), *device_warnings()],
        timings_s=stopwatch.seconds,
        scope=card.scope,
        rightward_ras=prepared.rightward_ras,
        prepared=prepared.volumes() if keep_prepared else {},
        brain=Volume(prepared.brain, prepared.grid.affine),
    )
    return result, probabilities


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


def _warnings(localizer: Localizer, sequences: tuple[str, ...]) -> list[str]:
    if localizer.evidence is None:
        return [
            "This model searches single slices. Its confidence is a softmax of Q-values, not a probability."
        ]
    if {"t2", "flair"} & set(sequences):
        return []
    return [
        "Without t2 or flair, edema is hard to see: boxes are less exact, and more lesions are missed. "
        "A box takes in the likely edema, so it can be far larger than the part that enhances."
    ]
