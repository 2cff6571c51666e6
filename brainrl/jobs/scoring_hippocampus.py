"""The jobs that score a hippocampus search against one study's annotation, and keep that for training."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.bilateral.cases import side_labels, side_named
from brainrl.bilateral.images import SEQUENCE, is_single_slice, read_t1
from brainrl.bilateral.model import load_hippocampus
from brainrl.bilateral.results import LEFT, NAMES, RIGHT
from brainrl.errors import InputError
from brainrl.evaluate.bilateral import AGENT, BilateralScores
from brainrl.imaging.datasets import LabelledCase, fill_boxes
from brainrl.imaging.geometry import Box, Volume, bounds_iou, center_distance, mask_bounds
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.study import StudySource
from brainrl.jobs.exporting import export_case
from brainrl.localize.rewards import SUCCESS_IOU, contains, trajectory_rewards
from brainrl.localize.views import PLANE_AXES
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.results import Finding, side_of

Annotation = Volume | Sequence[Box]
_LABELS = {name: label for label, name in NAMES.items()}


def score_hippocampus(
    study: StudySource,
    reference: Annotation,
    findings: Sequence[tuple[Box, str]],
    *,
    segments: Mapping[int, str] | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score findings, given as (box, label), against one study's mask, or a box for each side.

    A finding is true from an IoU of 0.5 or, if the model's box has a fixed size, when it contains the
    hippocampus. One on a side that the reference leaves out is `ignored`.

    Args:
        reference: A mask has 1 for left and 2 for right, or FreeSurfer's 17 and 53.
        segments: The name of each value of the mask, which then tells its side.

    Returns:
        `findings` in the order given, `lesions` for each side of the reference, and `metrics`: rows of
        `protocol`, `metric`, `side` and `value`, for the agent and its baselines.
    """
    stopwatch = Stopwatch(progress)
    with stopwatch.stage("prepare"):
        prepared = read_t1(study)[1]
    network, card = load_hippocampus(model, is_single_slice(prepared.grid), device)
    grid, labels = prepared.grid, _labels(reference, segments, prepared)
    targets = {NAMES[label]: mask_bounds(labels == label) for label in NAMES if (labels == label).any()}
    with stopwatch.stage("search"):
        scores = BilateralScores(network)
        scores.add(LabelledCase("", prepared, labels), "")
    methods = scores.cases[""]
    scored, hit = [], set()
    for box, name in findings:
        bounds, verdict, iou = grid.bounds_of(box), "ignored", None
        if name in targets:
            iou, inside = float(bounds_iou(bounds, targets[name])), contains(bounds.round(), targets[name])
            verdict = "true" if iou >= SUCCESS_IOU or (inside and not network.evidence) else "false"
            error_mm = float(center_distance(bounds, targets[name]))
            methods[AGENT][name] |= {"iou": iou, "center_error_mm": error_mm}
            hit |= {name} if verdict == "true" else set()
        scored.append({"verdict": verdict, "iou": iou, **_place(box, name)})
    for name in targets.keys() - {name for _, name in findings}:
        methods[AGENT][name] = {"iou": 0.0}
    shown = ("iou", "center_error_mm", *(("dice", "hd95_mm") if isinstance(reference, Volume) else ()))
    return {
        "scope": card.scope,
        "findings": scored,
        "lesions": [
            {"verdict": "found" if name in hit else "missed", "iou": None, **_place(grid.box(bounds), name)}
            for name, bounds in targets.items()
        ],
        "metrics": [
            {"protocol": method, "metric": metric, "side": name.split()[0], "value": sides[name][metric]}
            for method, sides in methods.items()
            for metric in shown
            for name in targets
            if metric in sides[name]
        ],
    }


def trace_hippocampus(
    study: StudySource,
    reference: Annotation,
    finding: Finding,
    *,
    segments: Mapping[int, str] | None = None,
    model: Path | str | None = None,
) -> dict[str, list[float]]:
    """`iou` and `reward` at each step of a finding's search, against the reference's same side."""
    prepared = read_t1(study)[1]
    if finding.label not in _LABELS:
        raise InputError("this search found no hippocampus to compare with the reference")
    grid, side = prepared.grid, _labels(reference, segments, prepared) == _LABELS[finding.label]
    if not side.any():
        raise InputError(f"the reference has no {finding.label} to compare this search with")
    reward = load_hippocampus(model, is_single_slice(grid), "cpu")[0].settings.agent.environment.reward
    axes = list(PLANE_AXES["coronal"][:2] if is_single_slice(grid) else range(3))
    boxes = np.array([grid.bounds_of(step.box) for step in finding.trajectory]).round(3)[..., axes]
    target = mask_bounds(side)[:, axes]
    rewards = trajectory_rewards(reward, boxes, target, tuple(grid.shape[axis] for axis in axes))
    return {"iou": bounds_iou(boxes, target).tolist(), "reward": rewards.tolist()}


def export_hippocampus(
    study: StudySource,
    folder: str | os.PathLike[str],
    mask: Volume,
    *,
    segments: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> None:
    """Write a T1 and its mask, with 1 left and 2 right, into the new case folder `folder`."""
    loaded, prepared = read_t1(study)
    labels = _labels(mask, segments, prepared)
    for label, name in NAMES.items():
        if not (labels == label).any():
            raise InputError(f"the mask has no {name}, and training would learn that there is none")
    own = _by_side(mask, segments)
    if not set(np.unique(own.array)) <= {0, *NAMES}:
        own = resample(Volume(labels, prepared.grid.affine), loaded.reference.grid, nearest=True)
    export_case({SEQUENCE: loaded.reference}, folder, mask=own, progress=progress)


def label_of_box(box: Box, study: PreparedStudy, name: str) -> int:
    """The side of a box that the user drew."""
    side = side_of(box, study.center_ras_mm, study.rightward_ras)
    if side not in ("left", "right"):
        raise InputError(f"{name} is not on one side of the brain; draw one box for each hippocampus")
    return LEFT if side == "left" else RIGHT


def _labels(reference: Annotation, segments: Mapping[int, str] | None, study: PreparedStudy) -> np.ndarray:
    if isinstance(reference, Volume):
        labels = side_labels(_by_side(reference, segments), study, "the reference")
    else:
        labels = np.zeros(study.grid.shape, np.uint8)
        for number, box in enumerate(reference, 1):
            label = label_of_box(box, study, f"box {number} of the reference")
            if (labels == label).any():
                raise InputError(f"the reference has two boxes for the {NAMES[label]}; keep one")
            labels[fill_boxes([box], study.grid, "the reference") > 0] = label
    if not labels.any():
        raise InputError("the reference has no hippocampus")
    return labels


def _by_side(mask: Volume, segments: Mapping[int, str] | None) -> Volume:
    if not segments:
        return mask
    table = np.zeros(max(segments) + 1, np.uint8)
    for value, name in segments.items():
        numbered = re.fullmatch(r"(?:Segment|Label)_(\d+)", name)  # As Slicer names the labels of a file.
        label = min(int(numbered[1]), 255) if numbered else side_named(name)
        if label is None:
            raise InputError(f"the segment {name} tells no side; name it left or right hippocampus")
        table[value] = label
    return Volume(table[mask.array], mask.affine)


def _place(box: Box, label: str) -> dict[str, Any]:
    return {"side": label.split()[0], "center_ras_mm": box.center_ras_mm.tolist()}
