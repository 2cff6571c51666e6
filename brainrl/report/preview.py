"""The preview picture. Drawn with Pillow: it needs no OpenGL, and loads far faster than matplotlib."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.report.panels import PANEL_PX, PLANES, Outlines, SlicePicture, heat_overlay, windowed
from brainrl.results import Localization

MAX_SHOWN = 3
_LINE_PX = 21
WRAP = 135
_BOX_COLOR, _OTHER_COLOR, _PATH_COLOR = "#ffd400", "#ff9f43", "#3ffff0"

Block = str | list[SlicePicture] | Outlines
"""A line of text, a row of panels, or the legend of outlines."""


def write_preview(
    path: Path,
    study: PreparedStudy,
    result: Localization,
    outlines: Outlines | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Three planes through the first findings: boxes and outlines above, search and Grad-CAM below."""
    legend = [outlines] if outlines and outlines.labels.any() else []
    if min(study.grid.shape) == 1:
        write_page(path, [*_slice_blocks(study, result, outlines), *legend], result, notes)
        return
    extent = next((name for name in ("flair", "t2") if name in study.sequences), result.reference)
    grays = {
        name: windowed(study.image[..., SEQUENCES.index(name)], study.brain)
        for name in (result.reference, extent)
    }
    boxes = [study.grid.bounds_of(finding.box) for finding in result.findings]
    heat = resample(result.gradcam, study.grid).array
    blocks: list[Block] = []
    for number, finding in enumerate(result.findings[:MAX_SHOWN]):
        blocks.append(_heading(result, number))
        center = boxes[number].mean(axis=0)
        plain = [SlicePicture(grays[extent], plane, center, extent, outlines) for plane in PLANES]
        explained = [
            SlicePicture(
                grays[result.reference], plane, center, f"{result.reference}, Grad-CAM", heat_overlay(heat)
            )
            for plane in PLANES
        ]
        path_boxes = [study.grid.bounds_of(step.box) for step in finding.trajectory]
        for panel in explained:
            panel.draw_path(path_boxes, _PATH_COLOR)
            panel.draw_box(boxes[number], _BOX_COLOR)
        for panel in plain:
            for other, box in enumerate(boxes):
                if panel.crosses(box):
                    panel.draw_box(box, _BOX_COLOR if other == number else _OTHER_COLOR, str(other + 1))
        blocks += [plain, explained]
    if not boxes:
        middle = study.grid.bounds.mean(axis=0)
        blocks += [
            "No finding.",
            [SlicePicture(grays[extent], plane, middle, extent, outlines) for plane in PLANES],
        ]
    else:
        more = f" {len(boxes) - MAX_SHOWN} more in result.json." if len(boxes) > MAX_SHOWN else ""
        blocks.append(f"Yellow: the finding. Cyan: the agent's first box, and the path of its center.{more}")
    write_page(path, [*blocks, *legend], result, notes)


def _heading(result: Localization, number: int) -> str:
    finding = result.findings[number]
    size = " x ".join(f"{length:.0f}" for length in finding.box.size_mm)
    return (
        f"{number + 1}. {result.name(finding)}, {size} mm, "
        f"confidence {finding.confidence:.2f}, search steps: {len(finding.trajectory)}"
    )


def _slice_blocks(study: PreparedStudy, result: Localization, outlines: Outlines | None) -> list[Block]:
    """One coronal slice: plain, with its boxes, and with the searches."""
    gray, center = windowed(study.image[..., SEQUENCES.index(result.reference)], study.brain), np.zeros(3)
    heat = heat_overlay(resample(result.gradcam, study.grid).array)
    plain = SlicePicture(gray, "coronal", center, result.reference, None)
    boxed = SlicePicture(gray, "coronal", center, "findings", outlines)
    searched = SlicePicture(gray, "coronal", center, "searches, Grad-CAM", heat)
    for number, finding in enumerate(result.findings, 1):
        boxes = [study.grid.bounds_of(step.box) for step in finding.trajectory]
        searched.draw_path(boxes, _PATH_COLOR)
        searched.draw_box(boxes[-1], _BOX_COLOR)
        boxed.draw_box(boxes[-1], _BOX_COLOR, str(number))
    lines = [_heading(result, number) for number in range(len(result.findings))]
    return [*(lines or ["No finding."]), [plain, boxed, searched]]


def write_page(
    path: Path,
    blocks: Sequence[Block],
    result: Localization | DementiaPrediction,
    notes: Sequence[str],
) -> None:
    """Lines of text and rows of panels, above the notes and the result's warnings and scope."""
    footer = [line for text in (*notes, *result.warnings, result.scope) for line in textwrap.wrap(text, WRAP)]
    stacked([*blocks, *footer]).save(path, compress_level=1)


def stacked(blocks: Sequence[Block]) -> Image.Image:
    heights = [PANEL_PX if isinstance(block, list) else _LINE_PX for block in blocks]
    page = Image.new("RGB", (len(PLANES) * PANEL_PX, sum(heights) + 6))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    for block, top in zip(blocks, np.cumsum([0, *heights[:-1]]).tolist(), strict=True):
        if isinstance(block, str):
            draw.text((8, top + 3), block, "white", font)
        elif isinstance(block, Outlines):
            left = 8.0
            for title, color in block.legend.values():
                draw.rectangle((left, top + 6, left + 12, top + 18), fill=color)
                draw.text((left + 18, top + 3), title, "white", font)
                left += draw.textlength(title, font) + 42
        else:
            for column, panel in enumerate(block):
                page.paste(panel.picture, (column * PANEL_PX, top))
    return page
