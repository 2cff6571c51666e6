"""Masks of the two hippocampi, by the same chain as a tumor's, and what they measure."""

from dataclasses import replace

import numpy as np

from brainrl.bilateral.findings import Search
from brainrl.bilateral.images import is_single_slice
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.results import LEFT, NAMES, RIGHT, BilateralSegmentation
from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.progress import Stopwatch
from brainrl.results import Localization
from brainrl.segment.measuring import as_steps, stage_levels
from brainrl.segment.pipeline import Outline, SegmentationPipeline
from brainrl.segment.prompts import prompt_from_findings
from brainrl.segment.results import Lesion

# Volumes hold to 5% up to here. In 5 mm slices they come out as much as 15% too small.
_MAX_VOXEL_MM = 3.05


def outline(model: BilateralModel, searched: Search, stopwatch: Stopwatch | None = None) -> Outline:
    """Both sides in one mask, on the field."""
    if model.refiner is None or model.settings.outlining is None:
        raise InputError(
            "this hippocampus model only moves boxes; train one with the default preset to outline"
        )
    grid = searched.field.grid
    prompt = prompt_from_findings([grid.box(bounds) for bounds in searched.bounds.values()], grid)
    pipeline = SegmentationPipeline(model.refiner, model.settings.outlining.chain)
    return pipeline.outline(searched.field, searched.evidence, prompt, stopwatch)


def by_side(mask: Volume, searched: Search) -> Volume:
    """Each voxel takes the label of the nearer box."""
    labels, voxels = np.zeros(mask.array.shape, np.uint8), np.argwhere(mask.array)
    if len(voxels):
        points = searched.field.grid.to_ijk(mask.grid.to_ras_mm(voxels))
        distances = [np.abs(points[:, 0] - bounds[:, 0].mean()) for bounds in searched.bounds.values()]
        labels[*voxels.T] = np.take(list(searched.bounds), np.argmin(distances, axis=0))
    return Volume(labels, mask.affine)


def measured(found: Localization, searched: Search, drawn: Outline, reference: Grid) -> BilateralSegmentation:
    is_2d = is_single_slice(reference)
    voxel_size = reference.voxel_mm3 / (reference.spacing_mm[reference.shape.index(1)] if is_2d else 1000)
    if not is_2d and found.findings and (thickness_mm := reference.spacing_mm.max()) > _MAX_VOXEL_MM:
        raise InputError(
            f"slices of {thickness_mm:.2g} mm are too thick to measure the hippocampus, which needs "
            f"{_MAX_VOXEL_MM:.1g} mm or less; `localize` can still find it"
        )
    depths = stage_levels(drawn, searched.field.grid, reference)
    stages = {name: by_side(levels, searched) for name, levels in depths.items()}
    final = [Volume(np.zeros((1, 1, 1), np.uint8), reference.affine), *stages.values()][-1]

    def sizes(labels: np.ndarray) -> dict[str, float]:
        counts = {label: np.count_nonzero(labels == label) for label in NAMES if label in final.array}
        return {NAMES[label]: round(float(count * voxel_size), 3) for label, count in counts.items()}

    def volumes_ml(labels: np.ndarray) -> dict[str, float]:
        return {} if is_2d else sizes(labels)

    own = {name: final.array * (final.array == label) for label, name in NAMES.items()}
    left, right = (np.count_nonzero(own[NAMES[label]]) for label in (LEFT, RIGHT))
    outlined = [one for one in found.findings if own[one.label].any()]
    dismissed = [one for one in found.findings if one not in outlined]
    parts = [
        Lesion(
            final.grid.box(mask_bounds(own[one.label])),
            {name: ml for name, ml in volumes_ml(final.array).items() if name == one.label},
        )
        for one in outlined
    ]
    return BilateralSegmentation(
        **vars(replace(found, findings=outlined, dismissed=dismissed)),
        labels=resample(final, reference, nearest=True),
        segments=NAMES,
        volumes_ml=volumes_ml(final.array),
        areas_mm2=sizes(final.array) if is_2d else {},
        asymmetry=round(float(2 * (right - left) / (right + left)), 4) if left and right else None,
        lesions=parts,
        steps=as_steps(stages, volumes_ml),
    )
