"""The preview picture. Drawn with Pillow: it needs no OpenGL, and loads far faster than matplotlib."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.report.panels import (
    PLANES,
    YELLOW,
    Outlines,
    SlicePicture,
    Strip,
    heat_overlay,
    stacked,
    windowed,
)
from brainrl.results import Localization, Result, millimeters
from brainrl.segment.results import Segmentation, volumes_text

_MAX_SHOWN, _WRAP = 3, 135
_OTHER_COLOR = "#ff9f43"


def write_preview(
    path: Path, study: PreparedStudy, result: Localization, outlines: Outlines | None = None
) -> None:
    """A `Segmentation` brings its own `outlines`."""
    notes = []
    if outlines is None and isinstance(result, Segmentation):
        outlines = Outlines.of_parts(resample(result.labels, study.grid, nearest=True).array, result.segments)
        notes = [f"In all: {result.summary}."] * bool(outlines.labels.any())
        if result.lesions and not result.findings:
            return write_strips(path, [*_marked(study, result, outlines), outlines], result, notes)
    strips = (_one_slice if min(study.grid.shape) == 1 else _three_planes)(study, result, outlines)
    legend = [outlines] if outlines and outlines.labels.any() else []
    write_strips(path, [*strips, *legend], result, notes)


def write_strips(path: Path, strips: Sequence[Strip], result: Result, notes: Sequence[str] = ()) -> None:
    """Above the notes, and the result's warnings and scope."""
    footer = [
        line for text in (*notes, *result.warnings, result.scope) for line in textwrap.wrap(text, _WRAP)
    ]
    stacked([*strips, *footer]).save(path, compress_level=1)


def _three_planes(study: PreparedStudy, result: Localization, outlines: Outlines | None) -> Iterator[Strip]:
    """Through the first findings: boxes and outlines above, search and Grad-CAM below."""
    extent = next((name for name in ("flair", "t2") if name in study.sequences), result.reference)
    gray, reference = windowed(study, extent), windowed(study, result.reference)
    if not result.findings:
        yield "No finding."
        yield [
            SlicePicture(gray, plane, study.grid.bounds.mean(axis=0), extent, outlines) for plane in PLANES
        ]
        return
    heat = heat_overlay(resample(result.gradcam, study.grid).array)
    searches = list(_searches(study, result))
    for number, (heading, boxes) in enumerate(searches[:_MAX_SHOWN]):
        center, title = boxes[-1].mean(axis=0), f"{result.reference}, Grad-CAM"
        plain = [SlicePicture(gray, plane, center, extent, outlines) for plane in PLANES]
        explained = [SlicePicture(reference, plane, center, title, heat) for plane in PLANES]
        for above, below in zip(plain, explained, strict=True):
            below.draw_search(boxes)
            for other, (_, its) in enumerate(searches):
                above.draw_if_crossed(its[-1], YELLOW if other == number else _OTHER_COLOR, str(other + 1))
        yield from (heading, plain, explained)
    legend = "Yellow: the finding. Cyan: the agent's first box, and the path of its center."
    yield " ".join([legend, *_more(searches)])


def _one_slice(study: PreparedStudy, result: Localization, outlines: Outlines | None) -> Iterator[Strip]:
    """A coronal one: plain, with its boxes, and with the searches."""
    gray, center = windowed(study, result.reference), np.zeros(3)
    heat = heat_overlay(resample(result.gradcam, study.grid).array)
    boxed = SlicePicture(gray, "coronal", center, "findings", outlines)
    searched = SlicePicture(gray, "coronal", center, "searches, Grad-CAM", heat)
    for number, (heading, boxes) in enumerate(_searches(study, result), 1):
        searched.draw_search(boxes)
        boxed.draw_box(boxes[-1], YELLOW, str(number))
        yield heading
    if not result.findings:
        yield "No finding."
    yield [SlicePicture(gray, "coronal", center, result.reference), boxed, searched]


def _marked(study: PreparedStudy, result: Segmentation, outlines: Outlines) -> Iterator[Strip]:
    """Where the user said what to outline there is no search to show, so both rows carry the outlines."""
    grays = {name: windowed(study, name) for name in (study.sequences[-1], result.reference)}
    for number, lesion in enumerate(result.lesions[:_MAX_SHOWN], 1):
        heading = f"{number}. as marked, {result.side(lesion.box)}: {volumes_text(lesion.volumes_ml)}"
        yield from textwrap.wrap(heading, _WRAP)
        center = study.grid.bounds_of(lesion.box).clip(0, np.subtract(study.grid.shape, 1)).mean(axis=0)
        for name, gray in grays.items():
            yield [SlicePicture(gray, plane, center, name, outlines) for plane in PLANES]
    yield from _more(result.lesions)


def _searches(study: PreparedStudy, result: Localization) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each finding's heading, and the bounds of its steps."""
    for number, one in enumerate(result.findings, 1):
        name, size, steps = result.name(one), millimeters(one.box.size_mm), one.trajectory
        heading = f"{number}. {name}, {size} mm, confidence {one.confidence:.2f}, search steps: {len(steps)}"
        yield heading, [study.grid.bounds_of(step.box) for step in steps]


def _more(all_found: Sequence[object]) -> list[str]:
    return [f"{len(all_found) - _MAX_SHOWN} more in result.json."] * (len(all_found) > _MAX_SHOWN)
