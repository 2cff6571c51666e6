"""From findings, drawn boxes or a painted mask to a prompt on the prepared grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.datasets import fill_boxes, labels_on
from brainrl.imaging.geometry import Box, Grid, Volume, bounds_overlap, translation
from brainrl.imaging.labels import components
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.reference import Reference
from brainrl.imaging.resample import resample
from brainrl.segment.levels import to_levels

FINDING = 2


@dataclass(frozen=True, eq=False)
class Prompt:
    """Where to outline: `levels` holds the filled boxes, or what the user painted. Each lesion has a box.

    A tumor may reach beyond a finding's box or a painted mask, but never beyond a box that the user drew.
    Among such boxes, a finding's is filled with `FINDING`; the first `findings` boxes are those.
    """

    kind: Literal["finding", "box", "painted piece"]
    levels: np.ndarray
    boxes: Sequence[Box] = ()
    findings: int = 0

    @property
    def numbered(self) -> list[tuple[str, int]]:
        """Each box's kind, and its number among that kind."""
        return _numbered("finding", self.findings) + _numbered(self.kind, len(self.boxes) - self.findings)


def _numbered(kind: str, count: int) -> list[tuple[str, int]]:
    return [(kind, number) for number in range(1, count + 1)]


def prompt_from_findings(boxes: Sequence[Box], grid: Grid) -> Prompt:
    return Prompt("finding", fill_boxes(boxes, grid), boxes)


def prompt_from_boxes(
    boxes: Sequence[Box], study: PreparedStudy, image: Grid, findings: Sequence[Box] = ()
) -> Prompt:
    """The boxes may be turned any way. `image` is the reference image's grid."""
    levels, every_box = np.zeros(study.grid.shape, np.uint8), [*findings, *boxes]
    numbered = _numbered("finding", len(findings)) + _numbered("box", len(boxes))
    for (kind, number), box in zip(numbered, every_box, strict=True):
        name = f"{kind} {number}" if len(every_box) > 1 else f"the {kind}"
        if not np.isfinite(box.corners_ras_mm).all():
            raise InputError(f"{name} needs a finite center and size")
        if box.size_mm.min() < 0.999 or abs(np.linalg.det(box.axes_ras)) < 1e-3:
            raise InputError(f"{name} is empty: it must measure 1 mm or more along each of three axes")
        affine = translation(box.center_ras_mm)
        affine[:3, :3] = box.axes_ras.T * box.size_mm
        filled = resample(Volume(np.ones((1, 1, 1), np.uint8), affine), study.grid, nearest=True).array
        if not filled[study.brain].any():
            place = "brain" if bounds_overlap(image.bounds_of(box), image.bounds).all() else "image"
            center = ", ".join(f"{position:.0f}" for position in box.center_ras_mm)
            raise InputError(f"{name} at RAS ({center}) mm lies outside the {place}")
        levels |= filled
    if not boxes:
        return prompt_from_findings(findings, study.grid)
    levels = np.maximum(levels, FINDING * fill_boxes(findings, study.grid))
    return Prompt("box", levels, every_box, len(findings))


def prompt_from_mask(mask: Reference, name: str, study: PreparedStudy) -> Prompt:
    if not mask.array.any():
        raise InputError("the mask is empty; paint over the tumor first", about=name)
    levels = to_levels(labels_on(mask, study.grid, name) * study.brain)
    if not levels.any():
        raise InputError("the mask lies outside the brain in these images", about=name)
    return Prompt("painted piece", levels, [study.grid.box(piece.bounds) for piece in components(levels > 0)])
