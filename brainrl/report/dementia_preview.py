"""The preview of a dementia estimate: the slice, the crops, and the classifier's Grad-CAM."""

from functools import partial
from pathlib import Path

import numpy as np

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.report.panels import YELLOW, SlicePicture, heat_overlay
from brainrl.report.preview import write_strips
from brainrl.targets import part_named


def write_preview(path: Path, result: DementiaPrediction) -> None:
    crops = [result.image.grid.bounds_of(box) for box in result.crops.values()]
    center = np.mean(crops, axis=(0, 1))
    panel = partial(SlicePicture, lambda index: result.image.array[index] * 230, "coronal", center)
    plain, cropped = panel("aligned slice"), panel("the agent's crops")
    for name, bounds in zip(result.crops, crops, strict=True):
        cropped.draw_box(bounds, YELLOW, part_named(name).side or "")
    if result.prediction is None:
        return write_strips(path, [f"No estimate: {result.reason}.", [plain, cropped]], result)
    explained = panel(f"Grad-CAM of {result.prediction}", heat_overlay(result.gradcam.array))
    heading = f"Estimate: {result.prediction} ({result.shares_text(result.probabilities)})"
    write_strips(path, [heading, [plain, cropped, explained]], result, [result.accuracy])
