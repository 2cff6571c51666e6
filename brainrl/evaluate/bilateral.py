"""Scores of a hippocampus model and its baselines. Each side of a case counts once."""

from collections import defaultdict
from typing import Any

import numpy as np

from brainrl.bilateral.findings import Search, search
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.outlining import by_side, outline
from brainrl.bilateral.results import NAMES
from brainrl.evaluate.confidence_curves import Claim, calibration, froc
from brainrl.evaluate.examples import Example
from brainrl.evaluate.intervals import Estimate, mean, proportion
from brainrl.evaluate.overlap import boundary_errors_mm, dice
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Grid, Volume, bounds_iou, center_distance, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.localize.rewards import SUCCESS_IOU, contains
from brainrl.report.gallery import Gallery

AGENT, NO_AGENT, MEAN_BOX = "agent", "no_agent", "mean_box"
_SHARES = ("iou_at_least_half", "contained", "swapped", "found_where_absent")


class BilateralScores:
    """`no_agent` is the evidence network alone. A side that is missed scores an IoU and a Dice of 0."""

    def __init__(self, model: BilateralModel, gallery: Gallery | None = None) -> None:
        self.model, self.gallery = model, gallery
        self.claims: list[Claim] = []
        self.scans: list[tuple[str, int]] = []
        self.values: defaultdict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
        self.cases: dict[str, dict[str, Any]] = {}

    def add(self, case: LabelledCase, patient: str) -> None:
        searched = search(self.model, case.study)
        offset = case.study.grid.bounds_of(searched.field.grid.box(searched.field.grid.bounds))[0].round()
        boxes = {
            AGENT: {label: bounds + offset for label, bounds in searched.bounds.items()},
            MEAN_BOX: {label: self.model.baseline(case.study, label) for label in NAMES},
        }
        if self.model.evidence:
            boxes[NO_AGENT] = {
                side.label: side.oriented_bounds(side.candidate) + offset
                for side, _ in searched.found
                if side.candidate is not None
            }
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
        confidences = {side.label: found.confidence for side, found in searched.found}
        self.scans.append((patient, len(targets)))
        self.claims += [
            Claim(
                patient,
                confidences[label],
                label in targets and bool(bounds_iou(box, targets[label]) >= SUCCESS_IOU),
            )
            for label, box in boxes[AGENT].items()
        ]
        if self.gallery:
            examples = [
                Example(boxes[AGENT].get(label), targets.get(label), NAMES[label])
                for label in sorted({*boxes[AGENT], *targets})
            ]
            self.gallery.add(case, examples, masks.get(AGENT))

    def confidence_curves(self) -> dict[str, Any]:
        """Of the findings that were reported. One is right at an IoU of 0.5 with its own side's reference."""
        return {
            "froc": {AGENT: froc(self.claims, self.scans)},
            "calibration": {"findings": {AGENT: calibration(self.claims)}},
        }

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
    iou = bounds_iou(box, targets[label])
    distances = {one: center_distance(box, targets[one]) for one in targets}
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
