"""From an outline on the prepared grid to labels, volumes and warnings in the user's own image."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Grid, Volume, as_slices, mask_bounds
from brainrl.imaging.labels import SPECK_MM3, components
from brainrl.imaging.resample import resample
from brainrl.results import Localization
from brainrl.segment.labels import levels_from, limits, to_labels, volumes_ml
from brainrl.segment.pipeline import Outline
from brainrl.segment.prompts import Prompt
from brainrl.segment.results import Lesion, RefinementStep, Segmentation
from brainrl.segment.windows import pieces_touching

_CUT_OFF_SHARE = 0.1


def check_covered(tumor: Volume, reference: Grid, sequence: str) -> None:
    """The mask lies on the reference image, so a tumor that other sequences show beyond it would be cut."""
    for piece in components(tumor.array, SPECK_MM3):
        ijk = reference.to_ijk(tumor.grid.to_ras_mm(np.argwhere(piece.mask) + piece.bounds[0]))
        beyond = ((ijk < -0.5) | (ijk > np.subtract(reference.shape, 0.5))).any(axis=1).mean()
        if beyond > _CUT_OFF_SHARE:
            raise InputError(
                f"{beyond:.0%} of a tumor lies outside the {sequence} image, so its volumes would be too "
                f"small; leave {sequence} out to measure it in the other sequences"
            )


def refinement_steps(
    outline: Outline, prepared: Grid, reference: Grid, regions: tuple[str, ...]
) -> list[RefinementStep]:
    """Every stage on one crop of the reference grid. The last one is the final mask."""
    depths = stage_levels(outline, prepared, reference)
    labels = {name: Volume(to_labels(one.array, regions), one.affine) for name, one in depths.items()}
    return as_steps(labels, lambda values: volumes_ml(values, reference.voxel_mm3, regions))


def as_steps(
    labels: dict[str, Volume], measure: Callable[[np.ndarray], dict[str, float]]
) -> list[RefinementStep]:
    steps: list[RefinementStep] = []
    for name, one in labels.items():
        changed = int(np.count_nonzero(one.array != steps[-1].labels.array)) if steps else 0
        steps.append(RefinementStep(name, one, changed, measure(one.array)))
    return steps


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
    depths = {}
    for name, levels in stages.items():
        # Interpolating each region, not the labels, keeps a finer image's outline smooth.
        regions = [Volume(levels[as_slices(bounds)] > level, source.affine) for level in range(3)]
        moved = levels_from(np.array([_mostly_inside(region, crop) for region in regions]))
        depths[name] = Volume(moved, crop.affine)
    return depths


def _mostly_inside(region: Volume, grid: Grid) -> np.ndarray:
    """Which voxels of `grid` lie in the region by over half. One that lies in it by half goes by its center.

    With 2 mm slices many do, and taking them all would add a tenth to a hippocampus.
    """
    excess = resample(region, grid).array - 0.5
    return np.where(np.abs(excess) < 1e-3, resample(region, grid, nearest=True).array > 0, excess > 0)


def lesions_of(labels: Volume, boxes: Sequence[Box], regions: tuple[str, ...]) -> list[Lesion]:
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
        lesions.append(Lesion(tight, volumes_ml(values[nearest == index], labels.grid.voxel_mm3, regions)))
    return lesions


def without_empty(found: Localization, lesions: list[Lesion]) -> tuple[Localization, list[Lesion]]:
    """A finding for which nothing was outlined is dismissed. What the user marked keeps its lesion."""
    if not found.findings:
        return found, lesions
    pairs = list(zip(found.findings, lesions, strict=True))
    kept = [(finding, lesion) for finding, lesion in pairs if not lesion.is_empty]
    dismissed = [finding for finding, lesion in pairs if lesion.is_empty]
    return replace(found, findings=[one for one, _ in kept], dismissed=dismissed), [one for _, one in kept]


def warnings_about(
    outline: Outline,
    prompt: Prompt,
    result: Segmentation,
    evidence: np.ndarray,
    sequences: tuple[str, ...],
    regions: tuple[str, ...],
) -> list[str]:
    warnings = limits(sequences, regions) if prompt.boxes else []
    if not result.lesions:
        warnings.append("No finding, so the mask is empty.")
    if result.dismissed and "whole" not in regions:
        sides = ", ".join(result.side(one.box) for one in result.dismissed)
        warnings.append(
            f"The search saw a possible lesion ({sides}) that has no core to outline. It may be a tumor that "
            "does not enhance: give t2 or flair."
        )
    empty: dict[str, list[str]] = {}
    for (kind, number), lesion in zip(prompt.numbered, result.lesions, strict=False):
        if lesion.is_empty:
            empty.setdefault(kind, []).append(str(number))
    warnings += [f"Nothing was outlined for {kind} {', '.join(numbers)}." for kind, numbers in empty.items()]
    if outline.without_evidence and outline.final.any():
        warnings.append(
            "The tumor model sees no tumor in a place that was outlined: check the outline there."
        )
    if "core" in regions and (
        stray_mm3 := np.count_nonzero((outline.last > outline.final) & (outline.final > 0))
    ):
        warnings.append(f"A trace of enhancement, {stray_mm3} mm3, is counted as non-enhancing core.")
    if prompt.kind == "box":
        tumor = pieces_touching(evidence[0] >= 0.5, outline.final > 0)
        left_out = tumor & (prompt.levels == 0) & (outline.final == 0)
        if np.count_nonzero(left_out) > _CUT_OFF_SHARE * np.count_nonzero(tumor):
            warnings.append("The tumor seems to go on outside the box. Only the part inside is measured.")
    return warnings
