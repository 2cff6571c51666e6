"""From an outline on the prepared grid to labels and volumes in the user's own image."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from brainrl.imaging.geometry import Box, Grid, Volume, as_slices, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.results import Localization
from brainrl.segment.levels import levels_from
from brainrl.segment.pipeline import Outline
from brainrl.segment.results import Lesion, RefinementStep

Measure = Callable[[np.ndarray], dict[str, float]]
"""From labels to each part's size."""


def as_steps(labels: dict[str, Volume], measure: Measure) -> list[RefinementStep]:
    steps: list[RefinementStep] = []
    for name, one in labels.items():
        changed = int(np.count_nonzero(one.array != steps[-1].labels.array)) if steps else 0
        steps.append(RefinementStep(name, one, changed, measure(one.array)))
    return steps


def last_mask(stages: Sequence[Volume], reference: Grid) -> Volume:
    return stages[-1] if stages else Volume(np.zeros((1, 1, 1), np.uint8), reference.affine)


def stage_levels(outline: Outline, prepared: Grid, reference: Grid) -> dict[str, Volume]:
    stages = {" and ".join(outline.start_names): outline.start}
    stages |= {f"agent step {number}": levels for number, levels in enumerate(outline.steps, 1)}
    if not np.array_equal(outline.final, list(stages.values())[-1]):
        stages["clean-up"] = outline.final
    touched = np.any(list(stages.values()), axis=0)
    if not touched.any():
        return {}
    bounds = (mask_bounds(touched) + np.array([[-2], [2]])).clip(0, touched.shape)
    source = prepared.crop(bounds)
    low, high = reference.bounds_of(source.box(source.bounds))
    crop = reference.crop(
        np.clip([np.floor(low + 1e-3), np.ceil(high - 1e-3)], 0, reference.shape).astype(int)
    )
    moved_stages = {}
    for name, levels in stages.items():
        # Interpolating each region, not the labels, keeps a finer image's outline smooth.
        regions = [Volume(levels[as_slices(bounds)] > level, source.affine) for level in range(3)]
        moved = levels_from(np.array([_mostly_inside(region, crop) for region in regions]))
        moved_stages[name] = Volume(moved, crop.affine)
    return moved_stages


def _mostly_inside(region: Volume, grid: Grid) -> np.ndarray:
    """Which voxels of `grid` lie in the region by over half. One that lies in it by half goes by its center.

    With 2 mm slices many do, and taking them all would add a tenth to a small structure.
    """
    excess = resample(region, grid).array - 0.5
    return np.where(np.abs(excess) < 1e-3, resample(region, grid, nearest=True).array > 0, excess > 0)


def lesions_of(labels: Volume, boxes: Sequence[Box], measure: Measure) -> list[Lesion]:
    """Each voxel of the mask counts once: for the nearest box or, inside several, for the first."""
    if not boxes:
        return []
    voxels = np.argwhere(labels.array)
    points, values = labels.grid.to_ras_mm(voxels), labels.array[*voxels.T]
    nearest, least = np.zeros(len(points), int), np.full(len(points), np.inf)
    for index, box in enumerate(boxes):
        beyond = np.abs((points - box.center_ras_mm) @ box.axes_ras.T) - box.size_mm / 2
        distance = np.square(beyond.clip(0)).sum(axis=1)
        nearest[distance < least], least = index, np.minimum(distance, least)
    lesions = []
    for index, box in enumerate(boxes):
        own = voxels[nearest == index]
        tight = labels.grid.box(np.array([own.min(axis=0), own.max(axis=0) + 1])) if len(own) else box
        lesions.append(Lesion(tight, measure(values[nearest == index])))
    return lesions


def without_empty(found: Localization, lesions: list[Lesion]) -> tuple[Localization, list[Lesion]]:
    """A finding for which nothing was outlined is dismissed. What the user marked keeps its lesion."""
    if not found.findings:
        return found, lesions
    pairs = list(zip(found.findings, lesions, strict=True))
    kept = [(finding, lesion) for finding, lesion in pairs if not lesion.is_empty]
    dismissed = [finding for finding, lesion in pairs if lesion.is_empty]
    return replace(found, findings=[one for one, _ in kept], dismissed=dismissed), [one for _, one in kept]
