"""The preview of a search for the hippocampus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brainrl.hippocampus.images import CHANNEL, SEQUENCE, is_flat
from brainrl.imaging.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.report import preview
from brainrl.report.panels import Panel, heat_overlay, outline_overlay, windowed
from brainrl.results import Localization

_BOX_COLOR, _PATH_COLOR = "#ffd400", "#3ffff0"


def write_preview(
    path: Path,
    study: PreparedStudy,
    result: Localization,
    outlines: np.ndarray | None = None,
    notes: Sequence[str] = (),
) -> None:
    """A volume is shown as for tumors. A slice is shown plain, with its boxes, and with the searches."""
    if not is_flat(study.grid):
        preview.write_preview(path, study, result, outlines, notes)
        return
    gray, center = windowed(study.image[..., CHANNEL], study.brain), np.zeros(3)
    heat = heat_overlay(resample(result.gradcam, study.grid).array)
    plain = Panel(gray, "coronal", center, SEQUENCE, None)
    boxed = Panel(gray, "coronal", center, "findings", outline_overlay(outlines))
    searched = Panel(gray, "coronal", center, "searches, Grad-CAM", heat)
    lines = []
    for number, finding in enumerate(result.findings, 1):
        width, _, height = finding.box.size_mm
        lines.append(
            f"{number}. {finding.label}, {width:.0f} x {height:.0f} mm, "
            f"confidence {finding.confidence:.2f}, search steps: {len(finding.trajectory)}"
        )
        boxes = [study.grid.bounds_of(step.box) for step in finding.trajectory]
        searched.draw_path(boxes, _PATH_COLOR)
        searched.draw_box(boxes[-1], _BOX_COLOR)
        boxed.draw_box(boxes[-1], _BOX_COLOR, str(number))
    preview.write_page(path, [*(lines or ["No finding."]), [plain, boxed, searched]], result, notes)
