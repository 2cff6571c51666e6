"""The preview of a segmentation."""

from pathlib import Path

import numpy as np

from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.report import preview
from brainrl.report.panels import PLANES, Panel, outline_overlay, windowed
from brainrl.segment.results import Segmentation, volumes_text

_COLOR_NAMES = {1: "red", 2: "green", 3: "blue"}


def write_preview(path: Path, study: PreparedStudy, result: Segmentation) -> None:
    outlines = resample(result.labels, study.grid, nearest=True).array
    legend = ", ".join(f"{name} {_COLOR_NAMES[value]}" for value, name in result.segments.items())
    notes = [f"Outlines: {legend}.", f"In all: {result.summary}."] * bool(outlines.any())
    if result.lesions and not result.findings:
        _write_directed_preview(path, study, result, outlines, notes)
    else:
        preview.write_preview(path, study, result, outlines, notes)


def _write_directed_preview(
    path: Path, study: PreparedStudy, result: Segmentation, outlines: np.ndarray, notes: list[str]
) -> None:
    """Where the user said what to outline there is no search to show, so both rows carry the outlines."""
    shown = dict.fromkeys([study.sequences[-1], result.reference])
    grays = {name: windowed(study.image[..., SEQUENCES.index(name)], study.brain) for name in shown}
    blocks: list[str | list[Panel]] = []
    for number, lesion in enumerate(result.lesions[: preview.MAX_SHOWN], 1):
        blocks.append(f"{number}. as marked, {result.side(lesion.box)}: {volumes_text(lesion.volumes_ml)}")
        center = study.grid.bounds_of(lesion.box).clip(0, np.subtract(study.grid.shape, 1)).mean(axis=0)
        for name, gray in grays.items():
            blocks.append([Panel(gray, plane, center, name, outline_overlay(outlines)) for plane in PLANES])
    preview.write_page(path, blocks, result, notes)
