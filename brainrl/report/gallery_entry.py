"""One entry of the failure gallery: its description, its picture and its Slicer scene."""

import io
from typing import Any

import numpy as np
from PIL import ImageColor

from brainrl.evaluate.examples import KINDS, Example, enclosing
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Volume, as_slices, bounds_size
from brainrl.imaging.sequences import SEQUENCES
from brainrl.report.panels import PLANES, Outlines, SlicePicture, windowed
from brainrl.report.plain_scene import PlainScene
from brainrl.report.preview import stacked

_MARGIN_MM = np.array([[-25], [25]])
_YELLOW, _CYAN = "#ffd400", "#3ffff0"
# Agreement is no part of a tumor, so it takes none of the parts' colors.
_AGREEMENT = {
    1: ("BrainRL only", (255, 150, 40)),
    2: ("Both", (255, 255, 255)),
    3: ("Reference only", (170, 120, 255)),
}
_FIGURES = {
    "confidence": "confidence {:.2f}",
    "iou": "box IoU {:.2f}",
    "dice": "Dice {:.2f}",
    "center_error_mm": "center error {:.1f} mm",
}


def rendered(
    case: LabelledCase, example: Example, mask: np.ndarray | None
) -> tuple[dict[str, Any], dict[str, bytes]]:
    view = _View(case, example, mask)
    described = {
        "kind": example.kind,
        "case": case.name,
        "label": example.label,
        "on_slice": example.on_slice,
        "center_ras_mm": case.study.grid.to_ras_mm(view.center).round(2).tolist(),
        "figures": {name: round(float(value), 4) for name, value in example.figures.items()},
    }
    return described, {"picture": view.picture(), "scene": view.scene()}


class _View:
    """Neither file names the case, so that one can be shown without the other files."""

    def __init__(self, case: LabelledCase, example: Example, mask: np.ndarray | None) -> None:
        study, self.grid, self.example = case.study, case.study.grid, example
        shown = (
            next((name for name in order if name in study.sequences), study.sequences[0])
            for order in (("flair", "t2"), ("t1ce", "t1"))
        )
        self.grays = {name: windowed(study.image[..., SEQUENCES.index(name)], study.brain) for name in shown}
        reference = (case.labels > 0) & case.outlined
        drawn = np.zeros_like(reference) if mask is None else mask > 0
        overlap = np.array([0, 1, 3, 2], np.uint8)[drawn + np.uint8(2) * reference]
        self.outlines = Outlines(
            overlap, {3: ("Reference", _AGREEMENT[3][1])} if mask is None else _AGREEMENT
        )
        self.center = _focus(example, reference, drawn)
        boxes = (("Reference box", example.target, _CYAN), ("BrainRL box", example.box, _YELLOW))
        self.boxes = [(name, bounds, color) for name, bounds, color in boxes if bounds is not None]

    def picture(self) -> bytes:
        example = self.example
        planes = [plane for plane, (axes, _) in PLANES.items() if min(np.take(self.grid.shape, axes[:2])) > 1]
        rows = [
            [SlicePicture(gray, plane, self.center, name, self.outlines) for plane in planes]
            for name, gray in self.grays.items()
        ]
        for panel in (panel for row in rows for panel in row):
            for _, bounds, color in self.boxes:
                if panel.crosses(bounds):
                    panel.draw_box(bounds, color)
        facts = [example.label + " on one axial slice" * example.on_slice]
        facts += [
            form.format(example.figures[name]) for name, form in _FIGURES.items() if name in example.figures
        ]
        legend = "Boxes: yellow BrainRL, cyan the reference."
        content = io.BytesIO()
        stacked([f"{KINDS[example.kind]}: {', '.join(facts)}", *rows, self.outlines, legend]).save(
            content, "png", compress_level=3
        )
        return content.getvalue()

    def scene(self) -> bytes:
        crop, scene = (enclosing(self.example) + _MARGIN_MM).clip(0, self.grid.shape), PlainScene()
        where, affine = as_slices(crop), self.grid.crop(crop).affine
        for name, gray in self.grays.items():
            scene.add_image(name, Volume(gray(where), affine))
        for name, bounds, color in self.boxes:
            scene.add_box(name, self.grid.box(bounds), _shares(ImageColor.getrgb(color)))
        overlap = self.outlines.labels[where]
        segments = {
            label: (name, _shares(color))
            for label, (name, color) in self.outlines.legend.items()
            if (overlap == label).any()
        }
        if segments:
            scene.add_segments("Outlines", Volume(overlap, affine), segments)
        scene.look_at(self.grid.to_ras_mm(self.center), float(bounds_size(crop).max()))
        return scene.packed()


def _shares(color: tuple[int, ...]) -> list[float]:
    return [level / 255 for level in color]


def _focus(example: Example, reference: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The voxel to cut through: the marked one nearest the middle, which a bent lesion can leave empty."""
    bounds, marked = (example.box, drawn) if example.target is None else (example.target, reference)
    assert bounds is not None
    bounds = np.rint(bounds).astype(int).clip(0, marked.shape)
    middle = (bounds.sum(axis=0) // 2).clip(0, np.subtract(marked.shape, 1))
    voxels = np.argwhere(marked[as_slices(bounds)]) + bounds[0]
    return voxels[np.square(voxels - middle).sum(axis=1).argmin()] if len(voxels) else middle
