"""The search of one study, from the prepared image to findings in the user's space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from brainrl.bilateral.field import cropped, field_bounds
from brainrl.bilateral.images import SEQUENCE
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.results import LEFT, NAMES
from brainrl.bilateral.sides import Side
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.study import Study
from brainrl.localize.findings import bounds_of_start
from brainrl.localize.localizer import Detection
from brainrl.localize.trajectory import as_finding
from brainrl.progress import Stopwatch
from brainrl.results import NOTHING_HERE, Finding, Localization, Start
from brainrl.rl.fallback import device_warnings
from brainrl.storage.models import ModelCard

_MIRRORED = {"left": "right", "right": "left"}
_ONE_SIDE = "The image does not show both sides of the brain, so left cannot be told from right."
_NOT_FOUND = {
    True: "the slice does not pass through it, or is not a coronal T1 of a brain",
    False: "the image does not cover it, shows it too poorly, or is not a T1 of a brain",
}
_UNCALIBRATED = (
    "This model moves a box of fixed size, and always answers. Its confidence is a softmax of Q-values, "
    "not a probability."
)


@dataclass(frozen=True, eq=False)
class Search:
    """`field` is the part of `study` that was searched, and `evidence` lies on it."""

    study: PreparedStudy
    field: PreparedStudy
    evidence: np.ndarray | None
    found: list[tuple[Side, Detection]]
    warnings: list[str]

    @property
    def bounds(self) -> dict[int, np.ndarray]:
        """Each side's box on the field."""
        return {side.label: side.oriented_bounds(detection.bounds) for side, detection in self.found}


def search(
    model: BilateralModel,
    study: PreparedStudy,
    stopwatch: Stopwatch | None = None,
    starts: Sequence[Start] = (),
    min_confidence: float = 0.5,
) -> Search:
    stopwatch, field = stopwatch or Stopwatch(), cropped(study, field_bounds(study, model.settings.field_mm))
    if study.center_ras_mm is None or not field.brain.any():
        return Search(study, field, None, [], [_ONE_SIDE])
    with stopwatch.stage("evidence"):
        sides, evidence = model.look(field)
    with stopwatch.stage("search"):
        boxes = []
        if starts:
            sides, boxes = map(
                list, zip(*(_started(model, one, field, sides) for one in starts), strict=True)
            )
        elif evidence is not None:
            sides = [side for side in sides if side.candidate is not None]
        found = list(zip(sides, model.search(sides, boxes), strict=True))
    if evidence is None:
        return Search(study, field, None, found, [_UNCALIBRATED])
    if starts:
        return Search(study, field, evidence, found, [])
    found = [(side, detection) for side, detection in found if detection.confidence >= min_confidence]
    missing = [name for label, name in NAMES.items() if all(side.label != label for side, _ in found)]
    what = missing[0] if len(missing) == 1 else "hippocampus"
    return Search(
        study,
        field,
        evidence,
        found,
        [f"No {what} was found: {_NOT_FOUND[model.settings.is_2d]}."] * bool(missing),
    )


def _started(
    model: BilateralModel, start: Start, field: PreparedStudy, sides: list[Side]
) -> tuple[Side, np.ndarray]:
    if start.plane not in (None, model.plane):
        raise InputError("a hippocampus is searched in the whole volume, or in a coronal slice given alone")
    if not model.settings.is_2d and not np.array_equal(
        ijk := field.grid.to_ijk(start.box.center_ras_mm), ijk.clip(0, field.grid.shape)
    ):
        raise InputError("the start lies too far from where a hippocampus can be")
    bounds = bounds_of_start(start, field)
    side = sides[int(bounds[:, 0].mean() >= sides[0].midline)]
    return side, side.oriented_bounds(bounds)


def as_localization(
    model: BilateralModel,
    card: ModelCard,
    study: Study,
    searched: Search,
    stopwatch: Stopwatch,
    step_gradcams: bool = False,
) -> Localization:
    field = searched.field
    with stopwatch.stage("gradcam"):
        canvas = np.zeros(field.grid.shape, np.float32)
        findings = [_finding(model, *one, field, canvas, step_gradcams) for one in searched.found]
        gradcam = resample(Volume(canvas * field.brain, field.grid.affine), study.reference.grid)
    return Localization(
        findings=sorted(findings, key=lambda finding: -finding.confidence),
        gradcam=gradcam,
        midline_ras_mm=field.center_ras_mm,
        reference=SEQUENCE,
        inputs=study.inputs,
        models={"localizer": card.summary},
        preprocessing=field.steps,
        warnings=[*field.warnings, *searched.warnings, *device_warnings()],
        rightward_ras=field.rightward_ras,
        timings_s=stopwatch.seconds,
        scope=card.scope,
        brain=Volume(searched.study.brain, searched.study.grid.affine),
    )


def _finding(
    model: BilateralModel,
    side: Side,
    detection: Detection,
    field: PreparedStudy,
    canvas: np.ndarray,
    every_step: bool,
) -> Finding:
    grid, name = side.oriented_grid(field.grid), NAMES[side.label]
    if model.evidence and side.candidate is None:  # Only a user's start sends an agent to such a side.
        name = NOTHING_HERE
    finding = as_finding(name, model.agent, side.image, detection, grid, side.oriented(canvas), every_step)
    if side.label == LEFT:
        return finding
    axes_ras = field.grid.box(field.grid.bounds).axes_ras
    steps = [
        replace(step, box=replace(step.box, axes_ras=axes_ras), action=_unmirrored(step.action))
        for step in finding.trajectory
    ]
    return replace(finding, trajectory=steps, actions=[_unmirrored(action) for action in finding.actions])


def _unmirrored(action: str) -> str:
    return " ".join(_MIRRORED.get(word, word) for word in action.split())
