"""The preview of a segmentation."""

import textwrap
from pathlib import Path

import numpy as np

from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.report import preview
from brainrl.report.panels import PLANES, Outlines, SlicePicture, windowed
from brainrl.segment.results import Segmentation, volumes_text


def write_preview(path: Path, study: PreparedStudy, result: Segmentation) -> None:
    outlines = Outlines.of_parts(resample(result.labels, study.grid, nearest=True).array, result.segments)
    notes = [f"In all: {result.summary}."] * bool(outlines.labels.any())
    if result.lesions and not result.findings:
        _write_directed_preview(path, study, result, outlines, notes)
    else:
        preview.write_preview(path, study, result, outlines, notes)


def _write_directed_preview(
    path: Path, study: PreparedStudy, result: Segmentation, outlines: Outlines, notes: list[str]
) -> None:
    """Where the user said what to outline there is no search to show, so both rows carry the outlines."""
    shown = dict.fromkeys([study.sequences[-1], result.reference])
    grays = {name: windowed(study.image[..., SEQUENCES.index(name)], study.brain) for name in shown}
    blocks: list[preview.Block] = []
    for number, lesion in enumerate(result.lesions[: preview.MAX_SHOWN], 1):
        heading = f"{number}. as marked, {result.side(lesion.box)}: {volumes_text(lesion.volumes_ml)}"
        blocks += textwrap.wrap(heading, preview.WRAP)
        center = study.grid.bounds_of(lesion.box).clip(0, np.subtract(study.grid.shape, 1)).mean(axis=0)
        for name, gray in grays.items():
            blocks.append([SlicePicture(gray, plane, center, name, outlines) for plane in PLANES])
    if more := len(result.lesions[preview.MAX_SHOWN :]):
        blocks.append(f"{more} more in result.json.")
    preview.write_page(path, [*blocks, outlines], result, notes)
