"""Scores of a bilateral model and its baselines. Each side of a case counts once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from brainrl.bilateral.cases import read_case, side_labels
from brainrl.bilateral.findings import BilateralSearch, search_sides
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.outlining import by_side, outline
from brainrl.evaluate.confidence_curves import Claim, calibration, froc
from brainrl.evaluate.examples import Example, ShowExamples
from brainrl.evaluate.intervals import Estimate, mean, proportion
from brainrl.evaluate.overlap import boundary_errors_mm, dice
from brainrl.evaluate.poses import on_zero_background, other_poses
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Grid, Volume, bounds_iou, center_distance, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.localize.rewards import SUCCESS_IOU, contains
from brainrl.localize.studies import read_for
from brainrl.progress import Progress, track

AGENT, NO_AGENT, MEAN_BOX = "agent", "no_agent", "mean_box"
_SHARES = ("iou_at_least_half", "contained", "swapped", "found_where_absent")


class BilateralScores:
    """`no_agent` is the evidence network alone. A side that is missed scores an IoU and a Dice of 0."""

    def __init__(self, model: BilateralModel, show: ShowExamples | None = None) -> None:
        self.model, self.show = model, show
        self.claims: list[Claim] = []
        self.scans: list[tuple[str, int]] = []
        self.values: defaultdict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
        self.cases: dict[str, dict[str, Any]] = {}

    def add(self, case: LabelledCase, patient: str) -> None:
        searched, names = search_sides(self.model, case.study), self.model.target.labels
        offset = case.study.grid.bounds_of(searched.field.grid.box(searched.field.grid.bounds))[0].round()
        boxes = {
            AGENT: {label: bounds + offset for label, bounds in searched.bounds.items()},
            MEAN_BOX: {label: self.model.baseline(case.study, label) for label in names},
        }
        if self.model.evidence:
            boxes[NO_AGENT] = {
                side.label: side.oriented_bounds(side.candidate) + offset
                for side in (one.side for one in searched.answers)
                if side.candidate is not None
            }
        masks = self._masks(searched, case.study.grid) if self.model.refiner else {}
        references = {label: case.labels == label for label in names}
        targets = {label: mask_bounds(mask) for label, mask in references.items() if mask.any()}
        for method, found in boxes.items():
            for label, name in names.items():
                scores = _box_scores(found.get(label), label, targets)
                if method in masks and label in targets:
                    scores |= _mask_scores(masks[method] == label, references[label])
                for figure, value in scores.items():
                    self.values[method, figure].append((patient, float(value)))
                self.cases.setdefault(case.name, {}).setdefault(method, {})[name] = {
                    figure: round(float(value), 4) for figure, value in scores.items()
                }
        self.values[AGENT, "steps"] += [
            (patient, len(one.detection.episode.actions)) for one in searched.answers
        ]
        confidences = {one.side.label: one.detection.confidence for one in searched.answers}
        self.scans.append((patient, len(targets)))
        self.claims += [
            Claim(
                patient,
                confidences[label],
                label in targets and bool(bounds_iou(box, targets[label]) >= SUCCESS_IOU),
            )
            for label, box in boxes[AGENT].items()
        ]
        if self.show:
            examples = [
                Example(boxes[AGENT].get(label), targets.get(label), names[label])
                for label in sorted({*boxes[AGENT], *targets})
            ]
            self.show(case, examples, masks.get(AGENT))

    def confidence_curves(self) -> dict[str, Any]:
        """Of the findings that were reported. One is right at an IoU of 0.5 with its own side's reference."""
        return {
            "froc": {AGENT: froc(self.claims, self.scans)},
            "calibration": {"findings": {AGENT: calibration(self.claims)}},
        }

    def _masks(self, searched: BilateralSearch, grid: Grid) -> dict[str, np.ndarray]:
        drawn, field = outline(self.model, searched, searched.bounds), searched.field.grid
        return {
            method: resample(
                by_side(Volume(mask, field.affine), field, searched.bounds), grid, nearest=True
            ).array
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


def measure_sides(
    model: BilateralModel,
    cases: Sequence[Case],
    progress: Progress,
    poses: np.random.Generator | None = None,
    show: ShowExamples | None = None,
) -> dict[str, Any]:
    target, scores = model.target, BilateralScores(model, show)
    posed: defaultdict[str, BilateralScores] = defaultdict(lambda: BilateralScores(model))
    for case in track(cases, "Evaluating", progress):
        study, mask, labelled = read_case(target, case, model.settings.is_2d)
        scores.add(labelled, case.patient)
        if not poses:
            continue
        for pose, image, moved_mask in other_poses(
            on_zero_background(study.reference, study.brain_mask), mask, poses
        ):
            moved = read_for(target, {study.reference_name: image})[1]
            labels = side_labels(target, moved_mask, moved, case.name)
            posed[pose].add(LabelledCase(case.name, moved, labels), case.patient)
    by_pose = {"poses": {pose: one.figures() for pose, one in posed.items()}} if posed else {}
    return {"methods": scores.figures(), **by_pose, **scores.confidence_curves(), "cases": scores.cases}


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
