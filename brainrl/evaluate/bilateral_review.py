"""One study's scores for a bilateral target, against a reader's annotation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brainrl.bilateral.model import BilateralModel
from brainrl.evaluate.bilateral import AGENT, BilateralScores
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Box, bounds_iou, center_distance, mask_bounds
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.localize.rewards import SUCCESS_IOU, contains
from brainrl.results import NOTHING_HERE, Finding
from brainrl.targets import part_named


def review_sides(
    model: BilateralModel,
    study: PreparedStudy,
    labels: np.ndarray,
    findings: Sequence[Finding],
    is_mask: bool,
) -> dict[str, Any]:
    """A finding is true from an IoU of 0.5 or, if the model's box has a fixed size, when it holds its side.

    One on a side that the reference leaves out is `ignored`.
    """
    grid, scores = study.grid, BilateralScores(model)
    targets = {
        name: mask_bounds(labels == label) for label, name in model.target.labels.items() if label in labels
    }
    scores.add(LabelledCase("", study, labels), "")
    methods = scores.cases[""]
    scored, hit = [], set()
    for box, name in ((one.box, one.label) for one in findings):
        bounds, verdict, iou = grid.bounds_of(box), "ignored", None
        if name in targets:
            iou, inside = float(bounds_iou(bounds, targets[name])), contains(bounds.round(), targets[name])
            verdict = "true" if iou >= SUCCESS_IOU or (inside and not model.evidence) else "false"
            error_mm = float(center_distance(bounds, targets[name]))
            methods[AGENT][name] |= {"iou": iou, "center_error_mm": error_mm}
            hit |= {name} if verdict == "true" else set()
        scored.append({"verdict": verdict, "iou": iou, **_place(box, name)})
    for name in targets.keys() - {one.label for one in findings}:
        methods[AGENT][name] = {"iou": 0.0}
    shown = ("iou", "center_error_mm", *(("dice", "hd95_mm") if is_mask else ()))
    return {
        "findings": scored,
        "lesions": [
            {"verdict": "found" if name in hit else "missed", "iou": None, **_place(grid.box(bounds), name)}
            for name, bounds in targets.items()
        ],
        "metrics": [
            {
                "protocol": method,
                "metric": metric,
                "side": part_named(name).side,
                "value": sides[name][metric],
            }
            for method, sides in methods.items()
            for metric in shown
            for name in targets
            if metric in sides[name]
        ],
    }


def _place(box: Box, label: str) -> dict[str, Any]:
    return {
        "side": part_named(label).side if label != NOTHING_HERE else "",
        "center_ras_mm": box.center_ras_mm.tolist(),
    }
