"""Scores of a hippocampus model and its baselines. Each side of a case counts once."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from brainrl.evaluate.intervals import Estimate, mean, proportion
from brainrl.evaluate.overlap import boundary_errors_mm, dice
from brainrl.hippocampus.findings import Search, search
from brainrl.hippocampus.model import HippocampusModel
from brainrl.hippocampus.outlining import by_side, outline
from brainrl.hippocampus.results import NAMES
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import (
    Grid,
    Volume,
    bounds_iou,
    center_distance,
    mask_bounds,
    rotation,
    translation,
)
from brainrl.imaging.resample import resample
from brainrl.localize.rewards import SUCCESS_IOU, contains

AGENT, NO_AGENT, MEAN_BOX = "agent", "no_agent", "mean_box"
_TURN_DEGREES, _SHIFT_MM = 15, 30
_SHARES = ("iou_at_least_half", "contained", "swapped", "found_where_absent")


class HippocampusScores:
    """`no_agent` is the evidence network alone. A side that is missed scores an IoU and a Dice of 0."""

    def __init__(self, model: HippocampusModel) -> None:
        self.model = model
        self.values: defaultdict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
        self.cases: dict[str, dict[str, Any]] = {}

    def add(self, case: LabelledCase, patient: str) -> Search:
        searched = search(self.model, case.study)
        offset = case.study.grid.bounds_of(searched.field.grid.box(searched.field.grid.bounds))[0].round()
        boxes = {
            AGENT: {label: bounds + offset for label, bounds in searched.bounds.items()},
            MEAN_BOX: {label: self.model.mean_box.bounds(case.study, label) for label in NAMES},
        }
        if self.model.evidence:
            seen = [side for side, _ in searched.found if side.candidate is not None]
            boxes[NO_AGENT] = {side.label: side.oriented_bounds(side.candidate) + offset for side in seen}
        masks = self._masks(searched, case.study.grid) if self.model.refiner else {}
        references = {label: case.labels == label for label in NAMES}
        targets = {label: mask_bounds(mask) for label, mask in references.items() if mask.any()}
        for method, found in boxes.items():
            for label, name in NAMES.items():
                scores = _box_scores(found.get(label), label, targets)
                if method in masks and label in targets:
                    scores |= _mask_scores(masks[method] == label, references[label])
                for figure, value in scores.items():
                    self.values[method, figure].append((patient, float(value)))
                self.cases.setdefault(case.name, {}).setdefault(method, {})[name] = {
                    figure: round(float(value), 4) for figure, value in scores.items()
                }
        self.values[AGENT, "steps"] += [(patient, len(found.episode.actions)) for _, found in searched.found]
        return searched

    def _masks(self, searched: Search, grid: Grid) -> dict[str, np.ndarray]:
        drawn, affine = outline(self.model, searched), searched.field.grid.affine
        return {
            method: resample(by_side(Volume(mask, affine), searched), grid, nearest=True).array
            for method, mask in ((AGENT, drawn.final), (NO_AGENT, drawn.start))
        }

    def figures(self) -> dict[str, dict[str, Estimate]]:
        """Means have intervals that resample patients. Shares have Wilson's, over sides."""
        figures: dict[str, dict[str, Estimate]] = {}
        for (method, figure), rows in self.values.items():
            patients, values = [row[0] for row in rows], [row[1] for row in rows]
            estimate = proportion(values) if figure in _SHARES else mean(values, patients)
            figures.setdefault(method, {})[figure] = estimate
        return figures


def _box_scores(box: np.ndarray | None, label: int, targets: dict[int, np.ndarray]) -> dict[str, Any]:
    if label not in targets:
        return {"found_where_absent": box is not None}
    if box is None:
        return {"iou": 0, "iou_at_least_half": False, "contained": False, "swapped": False}
    iou, distances = (
        bounds_iou(box, targets[label]),
        {one: center_distance(box, targets[one]) for one in targets},
    )
    return {
        "iou": iou,
        "iou_at_least_half": iou >= SUCCESS_IOU,
        "contained": contains(box, targets[label]),
        "swapped": min(distances.values()) < distances[label],
        "center_error_mm": distances[label],
    }


def _mask_scores(mask: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    size_error = abs(np.count_nonzero(mask) / np.count_nonzero(reference) - 1)
    scores = {"dice": dice(mask, reference), "relative_size_error": size_error}
    errors_mm = boundary_errors_mm(mask, reference) if min(mask.shape) > 1 else None
    return scores | ({"hd95_mm": errors_mm[0]} if errors_mm else {})


def other_poses(
    image: Volume, mask: Volume, rng: np.random.Generator
) -> Iterator[tuple[str, Volume, Volume]]:
    """The same head and reference: turned among the voxels, moved, and stored in another axis order."""
    grid = image.grid
    in_plane = np.abs(grid.affine[:3, :3]) @ np.greater(grid.shape, 1) > grid.spacing_mm.min() / 2
    angles = rng.uniform(-1, 1, 3) * _TURN_DEGREES * (~in_plane if not in_plane.all() else 1)
    direction = rng.normal(size=3) * in_plane
    center = grid.box(grid.bounds).center_ras_mm
    motions = {
        "turned": translation(center) @ rotation(angles) @ translation(-center),
        "moved": translation(direction / np.linalg.norm(direction) * _SHIFT_MM),
    }
    room = np.ceil(_SHIFT_MM / grid.spacing_mm).astype(int) * np.greater(grid.shape, 1)
    wider = grid.crop(np.array([-room, grid.shape + room]))
    for name, motion in motions.items():
        moved_image, moved_mask = (Volume(one.array, motion @ one.affine) for one in (image, mask))
        yield name, resample(moved_image, wider), resample(moved_mask, wider, nearest=True)
    yield "reordered", _reordered(image), _reordered(mask)


def _reordered(volume: Volume) -> Volume:
    flip = translation((volume.array.shape[0] - 1, 0, 0)) @ np.diag([-1, 1, 1, 1])
    return Volume(volume.array[::-1].transpose(2, 0, 1), (volume.affine @ flip)[:, [2, 0, 1, 3]])
