"""The preview of a dementia estimate: the slice, the crops, and the classifier's Grad-CAM."""

from pathlib import Path

import numpy as np

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.report import preview
from brainrl.report.panels import SlicePicture, heat_overlay

_CROP_COLOR = "#ffd400"


def write_preview(path: Path, result: DementiaPrediction) -> None:
    crops = [result.image.grid.bounds_of(box) for box in result.crops.values()]
    center = np.mean(crops, axis=(0, 1))

    def grays(index: tuple) -> np.ndarray:
        return result.image.array[index] * 230

    plain = SlicePicture(grays, "coronal", center, "aligned slice", None)
    cropped = SlicePicture(grays, "coronal", center, "the agent's crops", None)
    for name, bounds in zip(result.crops, crops, strict=True):
        cropped.draw_box(bounds, _CROP_COLOR, name.split()[0])
    if result.prediction is None:
        preview.write_page(path, [f"No estimate: {result.reason}.", [plain, cropped]], result, [])
        return
    explained = SlicePicture(
        grays, "coronal", center, f"Grad-CAM of {result.prediction}", heat_overlay(result.gradcam.array)
    )
    shares = ", ".join(f"{name} {share:.2f}" for name, share in result.probabilities.items())
    blocks: list[preview.Block] = [
        f"Estimate: {result.prediction} ({shares})",
        [plain, cropped, explained],
    ]
    preview.write_page(path, blocks, result, [result.accuracy])
