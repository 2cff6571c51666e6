"""Sorts a scan's answers into the five kinds of the failure gallery."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from brainrl.evaluate.autonomous import ScanScore
from brainrl.evaluate.localization import ScanReference
from brainrl.evaluate.oracle import DOMINANT_PIXELS, EpisodeScore
from brainrl.evaluate.overlap import dice
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import as_slices, bounds_iou, center_distance, mask_bounds
from brainrl.imaging.labels import SPECK_MM3, components
from brainrl.localize.rewards import SUCCESS_DISTANCE_MM, SUCCESS_IOU

KINDS = {
    "false_positive": "False positive",
    "miss": "Miss",
    "low_overlap": "Low overlap",
    "center_error": "Large center error",
    "success": "Success",
}


@dataclass(frozen=True, eq=False)
class Example:
    """An answer and its target, as 3D bounds on the study's grid. One of the two may be missing.

    `on_slice` marks one that was scored on a single axial slice of a volume. `extra` are further figures,
    and a `mask_iou` among them is the overlap that counts.
    """

    box: np.ndarray | None
    target: np.ndarray | None
    label: str = "lesion"
    on_slice: bool = False
    extra: dict[str, float] = field(default_factory=dict)

    @property
    def figures(self) -> dict[str, float]:
        if self.box is None or self.target is None:
            return self.extra
        fit = {
            "iou": bounds_iou(self.box, self.target),
            "center_error_mm": center_distance(self.box, self.target),
        }
        return {name: float(value) for name, value in fit.items()} | self.extra

    @property
    def kind(self) -> str:
        if self.target is None:
            return "false_positive"
        figures = self.figures
        overlap = figures.get("mask_iou", figures.get("iou", 0))
        if overlap < SUCCESS_IOU:
            return "low_overlap" if overlap else "miss"
        return "center_error" if figures["center_error_mm"] > SUCCESS_DISTANCE_MM else "success"


ShowExamples = Callable[[LabelledCase, Iterable[Example], np.ndarray | None], None]
"""Hears of each case's examples, and of the mask that was drawn if there is one."""


def mask_figures(mask: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """An `Example`'s `extra`, when the answer is a mask."""
    agreement = dice(mask, reference)
    return {"dice": agreement, "mask_iou": agreement / (2 - agreement)}


def scan_examples(scan: ScanScore, confidences: Sequence[float] = ()) -> Iterator[Example]:
    for rank, (box, lesion, verdict) in enumerate(
        zip(scan.findings, scan.matches, scan.verdicts, strict=True)
    ):
        if verdict != "ignored":
            extra = {"confidence": confidences[rank]} if confidences else {}
            yield Example(box, None if lesion is None else scan.lesions[lesion], extra=extra)
    yield from (Example(None, bounds) for n, bounds in enumerate(scan.lesions) if n not in scan.matches)


def slice_examples(episodes: Sequence[EpisodeScore]) -> Iterator[Example]:
    for one in episodes:
        if one.dominant or one.false_positive:
            box, target = (
                _on_slice(bounds, one.search.index) for bounds in (one.search.boxes[-1], one.target)
            )
            yield Example(box, target, on_slice=True, extra={"confidence": one.search.confidence})


def mask_examples(mask: np.ndarray, reference: ScanReference) -> Iterator[Example]:
    """Each piece of a mask against the lesion that it claims, and then each axial slice as a whole."""
    for one in scan_examples(reference.score([piece.bounds for piece in components(mask, SPECK_MM3)])):
        if one.box is None or one.target is None:
            yield one
        else:
            both = as_slices(enclosing(one))
            yield Example(one.box, one.target, extra=mask_figures(mask[both], reference.mask[both]))
    for index in range(mask.shape[2]):
        planes = mask[:, :, index], reference.mask[:, :, index]
        if max(map(np.count_nonzero, planes)) >= DOMINANT_PIXELS:
            box, target = (_on_slice(mask_bounds(plane) if plane.any() else None, index) for plane in planes)
            yield Example(box, target, on_slice=True, extra=mask_figures(*planes))


def enclosing(example: Example) -> np.ndarray:
    edges = np.vstack([bounds for bounds in (example.box, example.target) if bounds is not None])
    return np.array([np.floor(edges.min(axis=0)), np.ceil(edges.max(axis=0))], int)


def _on_slice(bounds: np.ndarray | None, index: int) -> np.ndarray | None:
    return None if bounds is None else np.column_stack([bounds, (index, index + 1)])
