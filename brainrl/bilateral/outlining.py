"""Masks of both sides, by the same pipeline as a lesion's, and what they measure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from brainrl.bilateral.findings import BilateralSearch, label_of_box
from brainrl.bilateral.model import BilateralModel
from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Grid, Volume, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.localize.findings import Search
from brainrl.localize.slices import is_single_slice
from brainrl.progress import Stopwatch
from brainrl.results import Localization
from brainrl.segment.measuring import as_steps, last_mask, stage_levels
from brainrl.segment.pipeline import Outline, SegmentationPipeline
from brainrl.segment.prompts import prompt_from_findings
from brainrl.segment.results import BilateralSegmentation, Lesion
from brainrl.targets.target import LEFT, RIGHT

SideBounds = Mapping[int, np.ndarray]
"""Each side's box on a search's field."""


def outline_sides(
    model: BilateralModel,
    reference: Grid,
    searched: BilateralSearch,
    found: Localization,
    boxes: Sequence[Box],
    stopwatch: Stopwatch,
) -> BilateralSegmentation:
    """At the user's `boxes`, one a side, or else at the findings. A mask may reach beyond its box."""
    names, is_2d = model.target.labels, is_single_slice(reference)
    bounds = _bounds_of(boxes, searched) if boxes else searched.bounds
    drawn = outline(model, searched, bounds, stopwatch)
    if not is_2d and bounds and (thickness_mm := reference.spacing_mm.max()) > model.anatomy.max_voxel_mm:
        raise InputError(
            f"slices of {thickness_mm:.2g} mm are too thick to measure the {model.target.name}, which needs "
            f"{model.anatomy.max_voxel_mm:.1g} mm or less; `localize` can still find it"
        )
    voxel_size = reference.voxel_mm3 / (reference.spacing_mm[reference.shape.index(1)] if is_2d else 1000)
    with stopwatch.stage("measure"):
        grid = searched.field.grid
        stages = {
            name: by_side(one, grid, bounds) for name, one in stage_levels(drawn, grid, reference).items()
        }
        final = last_mask(list(stages.values()), reference)
        counts = {label: count for label in names if (count := np.count_nonzero(final.array == label))}

        def sizes(labels: np.ndarray) -> dict[str, float]:
            return {
                names[one]: round(float(np.count_nonzero(labels == one) * voxel_size), 3) for one in counts
            }

        def volumes_ml(labels: np.ndarray) -> dict[str, float]:
            return {} if is_2d else sizes(labels)

        label_of = {name: label for label, name in names.items() if label in counts}
        kept = [one for one in found.findings if one.label in label_of]
        order = (
            [names[label] for label in bounds if label in counts] if boxes else [one.label for one in kept]
        )
        empty = [
            f"Nothing was outlined in the box of the {names[one]}."
            for one in bounds
            if boxes and one not in counts
        ]
        dismissed = [one for one in found.findings if one not in kept]
        left, right, whole = counts.get(LEFT, 0), counts.get(RIGHT, 0), volumes_ml(final.array)
        return BilateralSegmentation(
            **vars(replace(found, findings=kept, dismissed=dismissed, warnings=[*found.warnings, *empty])),
            labels=resample(final, reference, nearest=True),
            segments=names,
            volumes_ml=whole,
            areas_mm2=sizes(final.array) if is_2d else {},
            asymmetry=round(float(2 * (right - left) / (right + left)), 4) if left and right else None,
            lesions=[
                Lesion(
                    final.grid.box(mask_bounds(final.array == label_of[name])),
                    {} if is_2d else {name: whole[name]},
                )
                for name in order
            ],
            steps=as_steps(stages, volumes_ml),
        )


def outline(
    model: BilateralModel, searched: Search, bounds: SideBounds, stopwatch: Stopwatch | None = None
) -> Outline:
    """Both sides in one mask, on the field."""
    if model.refiner is None or model.settings.outlining is None:
        raise InputError(
            f"this {model.target.name} model only moves boxes; train one with the default preset to outline"
        )
    grid = searched.field.grid
    prompt = prompt_from_findings([grid.box(one) for one in bounds.values()], grid)
    pipeline = SegmentationPipeline(model.target, model.refiner, model.settings.outlining.chain)
    return pipeline.outline(searched.field, searched.evidence, prompt, stopwatch)


def by_side(mask: Volume, field: Grid, bounds: SideBounds) -> Volume:
    """Each voxel takes the label of the nearer box."""
    labels, voxels = np.zeros(mask.array.shape, np.uint8), np.argwhere(mask.array)
    if len(voxels):
        points = field.to_ijk(mask.grid.to_ras_mm(voxels))
        distances = [np.abs(points[:, 0] - one[:, 0].mean()) for one in bounds.values()]
        labels[*voxels.T] = np.take(list(bounds), np.argmin(distances, axis=0))
    return Volume(labels, mask.affine)


def _bounds_of(boxes: Sequence[Box], searched: Search) -> SideBounds:
    target, grid = searched.target, searched.field.grid
    sides = {label_of_box(target, box, searched.study, "the box"): box for box in boxes}
    if len(sides) < len(boxes):
        raise InputError(f"two boxes are on the same side; keep one for each {target.name}")
    bounds = {label: grid.bounds_of(box).round(3).clip(0, grid.shape) for label, box in sides.items()}
    if any((high - low < 0.5).any() for low, high in bounds.values()):
        raise InputError(f"the box lies too far from where a {target.name} can be")
    return bounds
