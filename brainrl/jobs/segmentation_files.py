"""The files that a segmentation leaves in its output folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from brainrl.files import write_json
from brainrl.imaging.io import write_volume
from brainrl.imaging.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study
from brainrl.jobs.localizing import write_scene
from brainrl.report import preview
from brainrl.report.panels import PLANES, Panel, outline_overlay, windowed
from brainrl.segment.results import Segmentation, volumes_text

_COLOR_NAMES = {1: "red", 2: "green", 3: "blue"}


def write_segmentation(
    folder: Path, study: Study, prepared: PreparedStudy, result: Segmentation, scene: bool
) -> None:
    with ThreadPoolExecutor(1) as pool:
        compressing = pool.submit(write_volume, result.labels, folder / "segmentation.nii.gz")
        outlines = resample(result.labels, prepared.grid, nearest=True).array
        legend = ", ".join(f"{name} {_COLOR_NAMES[value]}" for value, name in result.segments.items())
        notes = [f"Outlines: {legend}.", f"In all: {volumes_text(result.volumes_ml)}."] * bool(outlines.any())
        if result.lesions and not result.findings:
            _write_directed_preview(folder / "preview.png", prepared, result, outlines, notes)
        else:
            preview.write_preview(folder / "preview.png", prepared, result, outlines, notes)
        write_json(folder / "result.json", result.to_json())
        compressing.result()
    if scene:
        write_scene(folder, study, result)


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
