"""From an outline on the prepared grid to labels, volumes and warnings in the user's own image."""

from collections.abc import Callable, Sequence

import numpy as np

from brainrl.imaging.geometry import Box, Grid, Volume, as_slices, mask_bounds
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.segment.chain import Outline
from brainrl.segment.hints import Hint
from brainrl.segment.labels import depth_from, limits, to_labels, volumes_ml
from brainrl.segment.results import Lesion, RefinementStep
from brainrl.segment.windows import pieces_touching

_CUT_OFF_SHARE = 0.1


def refinement_steps(outline: Outline, study: PreparedStudy, reference: Grid) -> list[RefinementStep]:
    """Every stage on one crop of the reference grid. The last one is the final mask."""
    depths = stage_depths(outline, study.grid, reference)
    labels = {name: Volume(to_labels(one.array, study.sequences), one.affine) for name, one in depths.items()}
    return as_steps(labels, lambda values: volumes_ml(values, reference.voxel_mm3, study.sequences))


def as_steps(
    labels: dict[str, Volume], measure: Callable[[np.ndarray], dict[str, float]]
) -> list[RefinementStep]:
    steps: list[RefinementStep] = []
    for name, one in labels.items():
        changed = int(np.count_nonzero(one.array != steps[-1].labels.array)) if steps else 0
        steps.append(RefinementStep(name, one, changed, measure(one.array)))
    return steps


def stage_depths(outline: Outline, prepared: Grid, reference: Grid) -> dict[str, Volume]:
    stages = {" and ".join(outline.start_names): outline.start}
    stages |= {f"agent step {number}": depth for number, depth in enumerate(outline.steps, 1)}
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
    for name, depth in stages.items():
        # Interpolating each region, not the labels, keeps a finer image's outline smooth.
        regions = [Volume(depth[as_slices(bounds)] > level, source.affine) for level in range(3)]
        moved = depth_from(np.array([resample(region, crop).array >= 0.5 for region in regions]))
        depths[name] = Volume(moved, crop.affine)
    return depths


def lesions_of(labels: Volume, boxes: Sequence[Box], sequences: tuple[str, ...]) -> list[Lesion]:
    """Each voxel of the mask counts once: for the nearest box or, inside several, for the first."""
    if not boxes:
        return []
    voxels = np.argwhere(labels.array)
    points, values = labels.grid.to_ras_mm(voxels), labels.array[*voxels.T]
    beyond = [np.abs((points - box.center_ras_mm) @ box.axes_ras.T) - box.size_mm / 2 for box in boxes]
    nearest = np.argmin([np.square(one.clip(0)).sum(axis=1) for one in beyond], axis=0)
    lesions = []
    for index, box in enumerate(boxes):
        own = voxels[nearest == index]
        tight = labels.grid.box(np.array([own.min(axis=0), own.max(axis=0) + 1])) if len(own) else box
        lesions.append(Lesion(tight, volumes_ml(values[nearest == index], labels.grid.voxel_mm3, sequences)))
    return lesions


def warnings_about(
    outline: Outline, hint: Hint, lesions: list[Lesion], evidence: np.ndarray, sequences: tuple[str, ...]
) -> list[str]:
    if not lesions:
        return ["No finding, so the mask is empty."]
    warnings = limits(sequences)
    if empty := [str(number) for number, one in enumerate(lesions, 1) if not any(one.volumes_ml.values())]:
        warnings.append(f"Nothing was outlined for {hint.kind} {', '.join(empty)}.")
    if outline.without_evidence and outline.final.any():
        warnings.append(
            "The tumor model sees no tumor in a place that was outlined: check the outline there."
        )
    if stray_mm3 := np.count_nonzero((outline.last > outline.final) & (outline.final > 0)):
        warnings.append(f"A trace of enhancement, {stray_mm3} mm3, is counted as non-enhancing core.")
    if hint.kind == "box":
        tumor = pieces_touching(evidence[0] >= 0.5, outline.final > 0)
        if np.count_nonzero(tumor & (hint.depth == 0)) > _CUT_OFF_SHARE * np.count_nonzero(tumor):
            warnings.append("The tumor seems to go on outside the box. Only the part inside is measured.")
    return warnings
