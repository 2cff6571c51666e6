"""The search of one study, with one agent on each side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from brainrl.bilateral.model import BilateralModel, cropped
from brainrl.bilateral.sides import Side
from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Grid
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.localize.findings import Search, bounds_of_start
from brainrl.localize.trajectory import Answer
from brainrl.progress import Stopwatch
from brainrl.results import NOTHING_HERE, Finding, Start, side_of
from brainrl.targets.target import LEFT, RIGHT, Target

_MIRRORED = {"left": "right", "right": "left"}
_ONE_SIDE = "The image does not show both sides of the brain, so left cannot be told from right."
_NOT_FOUND = {
    True: "the slice does not pass through it, or is not a coronal {} of a brain",
    False: "the image does not cover it, shows it too poorly, or is not a {} of a brain",
}
_UNCALIBRATED = (
    "This model moves a box of fixed size, and always answers. Its confidence is a softmax of Q-values, "
    "not a probability."
)


@dataclass(frozen=True, eq=False)
class SideAnswer(Answer):
    side: Side

    def finding(self, grid: Grid, canvas: np.ndarray, every_step: bool) -> Finding:
        """The right side's agent saw a mirror image, so its boxes and actions are mirrored back."""
        finding = super().finding(self.side.oriented_grid(grid), self.side.oriented(canvas), every_step)
        if self.side.label == LEFT:
            return finding
        axes_ras = grid.box(grid.bounds).axes_ras
        steps = [
            replace(step, box=replace(step.box, axes_ras=axes_ras), action=_unmirrored(step.action))
            for step in finding.trajectory
        ]
        return replace(finding, trajectory=steps, actions=[_unmirrored(action) for action in finding.actions])


@dataclass(frozen=True, eq=False)
class BilateralSearch(Search):
    answers: Sequence[SideAnswer] = ()

    @property
    def bounds(self) -> dict[int, np.ndarray]:
        """Each side's box on the field."""
        return {one.side.label: one.side.oriented_bounds(one.detection.bounds) for one in self.answers}


def search_sides(
    model: BilateralModel,
    study: PreparedStudy,
    stopwatch: Stopwatch | None = None,
    starts: Sequence[Start] | None = (),
    min_confidence: float = 0.5,
) -> BilateralSearch:
    """From `starts` or, without any, from each hemisphere. With None, there is only the evidence."""
    target, stopwatch, field = (
        model.target,
        stopwatch or Stopwatch(),
        cropped(study, model.field_bounds(study)),
    )
    if study.center_ras_mm is None or not field.brain.any():
        return BilateralSearch(target, study, field, None, warnings=[_ONE_SIDE])
    with stopwatch.stage("evidence"):
        sides, evidence = model.look(field)
    with stopwatch.stage("search"):
        started = [_started(model, start, field, sides) for start in starts or ()]
        if starts is None or starts:
            sides = [side for side, _ in started]
        elif evidence is not None:
            sides = [side for side in sides if side.candidate is not None]
        detections = model.search(sides, [bounds for _, bounds in started])
    answers, warnings = [], []
    for side, detection in zip(sides, detections, strict=True):
        is_empty = model.evidence and side.candidate is None  # Only a user's start sends an agent there.
        label = NOTHING_HERE if is_empty else target.labels[side.label]
        answers.append(SideAnswer(label, model.agent, side.image, detection, side))
    if evidence is None:
        warnings = [_UNCALIBRATED]
    elif starts is not None and not starts:
        answers = [one for one in answers if one.detection.confidence >= min_confidence]
        if missing := [name for name in target.labels.values() if all(one.label != name for one in answers)]:
            cause = _NOT_FOUND[model.settings.is_2d].format(target.sequences[0].upper())
            warnings = [f"No {missing[0] if len(missing) == 1 else target.name} was found: {cause}."]
    return BilateralSearch(target, study, field, evidence, answers, warnings)


def label_of_box(target: Target, box: Box, study: PreparedStudy, name: str) -> int:
    """The side of a box that the user drew."""
    side = side_of(box, study.center_ras_mm, study.rightward_ras)
    if side not in ("left", "right"):
        raise InputError(f"{name} is not on one side of the brain; draw one box for each {target.name}")
    return LEFT if side == "left" else RIGHT


def _started(
    model: BilateralModel, start: Start, field: PreparedStudy, sides: list[Side]
) -> tuple[Side, np.ndarray]:
    name = model.target.name
    if start.plane not in (None, model.plane):
        raise InputError(f"a {name} is searched in the whole volume, or in a coronal slice given alone")
    ijk = field.grid.to_ijk(start.box.center_ras_mm)
    if not model.settings.is_2d and not np.array_equal(ijk, ijk.clip(0, field.grid.shape)):
        raise InputError(f"the start lies too far from where a {name} can be")
    bounds = bounds_of_start(start, field)
    side = sides[int(bounds[:, 0].mean() >= sides[0].midline)]
    return side, side.oriented_bounds(bounds)


def _unmirrored(action: str) -> str:
    return " ".join(_MIRRORED.get(word, word) for word in action.split())
