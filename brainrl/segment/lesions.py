"""Outlines a study's lesions, and says what the outline may lack."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Grid, Volume
from brainrl.imaging.labels import SPECK_MM3, components
from brainrl.imaging.masks import describe_mask, read_tumor_mask
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.reference import Reference
from brainrl.imaging.resample import resample
from brainrl.imaging.study import ImageSource, Study
from brainrl.localize.findings import Search
from brainrl.localize.localizer import seen_share
from brainrl.progress import Stopwatch
from brainrl.results import Localization
from brainrl.segment.measuring import as_steps, last_mask, lesions_of, stage_levels, without_empty
from brainrl.segment.pipeline import Outline, SegmentationPipeline
from brainrl.segment.prompts import Prompt, prompt_from_boxes, prompt_from_findings, prompt_from_mask
from brainrl.segment.results import Segmentation
from brainrl.segment.windows import pieces_touching

_CUT_OFF_SHARE = 0.1


def user_prompt(
    study: Study,
    prepared: PreparedStudy,
    boxes: Sequence[Box],
    findings: Sequence[Box],
    mask: ImageSource | None,
) -> Prompt | None:
    if mask is None:
        return (
            prompt_from_boxes(boxes, prepared, study.reference.grid, findings) if boxes or findings else None
        )
    painted = read_tumor_mask(mask)
    moved = prepared.to_reference.get(drawn_on(painted, study.volumes), np.eye(4))
    return prompt_from_mask(replace(painted, affine=moved @ painted.affine), describe_mask(mask), prepared)


def outline_lesions(
    pipeline: SegmentationPipeline,
    study: Study,
    searched: Search,
    found: Localization,
    prompt: Prompt | None,
    stopwatch: Stopwatch,
) -> Segmentation:
    """At the user's `prompt` or, without one, at the findings."""
    target, prepared, grid = pipeline.target, searched.study, study.reference.grid
    assert searched.evidence is not None
    prompt = prompt or prompt_from_findings([finding.box for finding in found.findings], prepared.grid)
    outline = pipeline.outline(prepared, searched.evidence, prompt, stopwatch)
    with stopwatch.stage("measure"):
        regions = pipeline.regions(prepared.sequences)
        inside = target.labels_of(outline.final, regions) > 0
        _check_covered(Volume(inside, prepared.grid.affine), grid, study.reference_name, target.name)
        measure = partial(target.volumes_ml, voxel_mm3=grid.voxel_mm3, regions=regions)
        stages = stage_levels(outline, prepared.grid, grid).items()
        steps = as_steps(
            {name: Volume(target.labels_of(one.array, regions), one.affine) for name, one in stages}, measure
        )
        final = last_mask([step.labels for step in steps], grid)
        found, lesions = without_empty(found, lesions_of(final, prompt.boxes, measure))
        denoising = [f"wavelet denoising of {', '.join(outline.denoised)}"] if outline.denoised else []
        fields: dict[str, Any] = vars(found) | {"preprocessing": [*found.preprocessing, *denoising]}
        result = Segmentation(
            **fields,
            labels=Reference.of(resample(final, grid, nearest=True), regions),
            segments=target.segments(regions),
            volumes_ml=measure(final.array),
            lesions=lesions,
            steps=steps if lesions else [],
            seen_share=seen_share(searched.evidence, inside),
        )
        result.warnings.extend(_warnings(outline, prompt, result, searched, regions))
    return result


def _check_covered(tumor: Volume, reference: Grid, sequence: str, name: str) -> None:
    """The mask lies on the reference image, so a tumor that other sequences show beyond it would be cut."""
    for piece in components(tumor.array, SPECK_MM3):
        ijk = reference.to_ijk(tumor.grid.to_ras_mm(np.argwhere(piece.mask) + piece.bounds[0]))
        beyond = ((ijk < -0.5) | (ijk > np.subtract(reference.shape, 0.5))).any(axis=1).mean()
        if beyond > _CUT_OFF_SHARE:
            raise InputError(
                f"{beyond:.0%} of a {name} lies outside the {sequence} image, so its volumes would be too "
                f"small; leave {sequence} out to measure it in the other sequences"
            )


def _warnings(
    outline: Outline,
    prompt: Prompt,
    result: Segmentation,
    searched: Search,
    regions: tuple[str, ...],
) -> list[str]:
    target, evidence = searched.target, searched.evidence
    assert evidence is not None
    warnings = target.outline_limits(searched.study.sequences, regions) if prompt.boxes else []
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
            f"The {target.name} model sees no {target.name} in a place that was outlined: "
            "check the outline there."
        )
    if "core" in regions and (
        stray_mm3 := np.count_nonzero((outline.last > outline.final) & (outline.final > 0))
    ):
        warnings.append(f"A trace of enhancement, {stray_mm3} mm3, is counted as non-enhancing core.")
    if prompt.kind == "box":
        tumor = pieces_touching(evidence[0] >= 0.5, outline.final > 0)
        left_out = tumor & (prompt.levels == 0) & (outline.final == 0)
        if np.count_nonzero(left_out) > _CUT_OFF_SHARE * np.count_nonzero(tumor):
            warnings.append(
                f"The {target.name} seems to go on outside the box. Only the part inside is measured."
            )
    return warnings
