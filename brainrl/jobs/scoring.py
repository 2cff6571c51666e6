"""The jobs that score a search against one study's annotation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.bilateral.cases import annotated_sides
from brainrl.bilateral.model import load_bilateral
from brainrl.errors import InputError
from brainrl.evaluate.bilateral_review import review_sides
from brainrl.evaluate.localization import AGENT, ScanReference, slice_searches
from brainrl.evaluate.review import nearest_lesion, review_lesions
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import PLANE_AXES, Box, Grid, Volume, bounds_iou, mask_bounds, translation
from brainrl.imaging.reference import NEEDS_WHOLE, as_reference
from brainrl.imaging.study import StudySource
from brainrl.localize.localizer import load_localizer
from brainrl.localize.rewards import trajectory_rewards
from brainrl.localize.slices import is_single_slice
from brainrl.localize.studies import read_for
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.results import Finding
from brainrl.targets import target_named
from brainrl.targets.tumor import TUMOR

# The paper's distance reward is relative to the image, and a lesion has none: use a BraTS scan's size.
_NOMINAL_SHAPE = (240, 240, 155)


def score_study(
    study: StudySource,
    reference: Volume | Sequence[Box],
    findings: Sequence[Finding],
    *,
    target: str = TUMOR.name,
    segments: Mapping[int, str] | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score findings against one study's label map or boxes.

    For lesions, returns `autonomous`, with `metrics`, `findings` in the order given and `lesions`; and
    `oracle_conditioned`, with `metrics` and `failures` of the model's slice agent on this study.

    For a bilateral target, `segments` may name each value of the mask, which then tells its side. Returns
    `findings`, `lesions` for each side, and `metrics`: rows of `protocol`, `metric`, `side` and `value`.
    """
    sought, stopwatch = target_named(target), Stopwatch(progress)
    with stopwatch.stage("prepare"):
        prepared = read_for(sought, study)[1]
    if sought.bilateral:
        network, card = load_bilateral(sought, model, is_single_slice(prepared.grid), device)
        labels = annotated_sides(sought, reference, segments, prepared)
        with stopwatch.stage("search"):
            return {
                "scope": card.scope,
                **review_sides(network, prepared, labels, findings, isinstance(reference, Volume)),
            }
    localizer, card = load_localizer(model, device, sought)
    if isinstance(reference, Volume):
        case = LabelledCase.of_mask("", prepared, as_reference(reference, "the reference"), "the reference")
    else:
        case = LabelledCase.of_boxes("", prepared, reference, "the reference")
    if "whole" not in case.regions:
        raise InputError(f"no reference {NEEDS_WHOLE}")
    with stopwatch.stage("search"):
        searches = slice_searches(localizer, localizer.look(prepared)[0], prepared.sequences)[AGENT]
    return {
        "scope": card.scope,
        **review_lesions(prepared.grid, ScanReference.of("", case), findings, searches),
    }


def trace_finding(
    study: StudySource,
    reference: Volume | Sequence[Box],
    finding: Finding,
    *,
    target: str = TUMOR.name,
    segments: Mapping[int, str] | None = None,
    model: Path | str | None = None,
) -> dict[str, list[float]]:
    """`iou` and `reward` at each step of a search, against the reference's nearest lesion or same side."""
    sought = target_named(target)
    if sought.bilateral:
        prepared = read_for(sought, study)[1]
        label = next((label for label, name in sought.labels.items() if name == finding.label), None)
        if label is None:
            raise InputError(f"this search found no {target} to compare with the reference")
        grid, side = prepared.grid, annotated_sides(sought, reference, segments, prepared) == label
        if not side.any():
            raise InputError(f"the reference has no {finding.label} to compare this search with")
        agent = load_bilateral(sought, model, is_single_slice(grid), "cpu")[0].agent
        wanted = mask_bounds(side)
    else:
        affine = translation(finding.box.center_ras_mm)
        affine[:3, :3] = finding.box.axes_ras.T
        grid = Grid(_NOMINAL_SHAPE, affine)
        agent = load_localizer(model, "cpu", sought)[0].agent(finding.plane)
        wanted = grid.bounds_of(nearest_lesion(finding, reference))
    axes = list(PLANE_AXES[finding.plane][:2] if finding.plane else range(3))
    boxes = np.array([grid.bounds_of(step.box) for step in finding.trajectory]).round(3)[..., axes]
    shape = tuple(grid.shape[axis] for axis in axes)
    rewards = trajectory_rewards(agent.settings.environment.reward, boxes, wanted[:, axes], shape)
    return {"iou": bounds_iou(boxes, wanted[:, axes]).tolist(), "reward": rewards.tolist()}
