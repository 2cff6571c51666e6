"""The failure gallery: equal samples of each kind of answer, each as a picture and as a Slicer scene."""

import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageColor

from brainrl.evaluate.examples import KINDS, Example, enclosing
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Volume, as_slices, bounds_size
from brainrl.report.panels import CYAN, PLANES, YELLOW, Outlines, SlicePicture, stacked, windowed
from brainrl.report.plain_scene import PlainScene

PER_KIND = 4
PROTOCOL = (
    f"A random sample of up to {PER_KIND} of each kind, spread over the cases. Answers for whole scans come "
    "first, and single slices fill up. Low overlap is an IoU under 0.5; a large center error is over 5 mm, "
    "at an IoU of 0.5 or more."
)
_MARGIN_MM = np.array([[-25], [25]])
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


class _Entry(NamedTuple):
    priority: tuple[bool, int, float]
    described: dict[str, Any]
    picture: bytes
    scene: bytes


class Gallery:
    """Keeps only the sample, in memory, however many cases it is shown."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._entries: dict[str, list[_Entry]] = {kind: [] for kind in KINDS}
        self._counts: Counter[tuple[str, bool]] = Counter()

    def add(self, case: LabelledCase, examples: Iterable[Example], mask: np.ndarray | None = None) -> None:
        """`mask` is the outline that was drawn, if any, on the study's grid."""
        listed, seen, offered = list(examples), Counter[tuple[str, bool]](), []
        for number in self._rng.permutation(len(listed)):
            example = listed[number]
            key = example.kind, example.on_slice
            offered.append(((example.on_slice, seen[key], self._rng.random()), example))
            seen[key] += 1
        self._counts += seen
        for priority, example in sorted(offered, key=lambda one: one[0]):
            kept = self._entries[example.kind]
            if len(kept) < PER_KIND or priority < kept[-1].priority:
                new = _View(case, example, mask)
                kept.append(_Entry(priority, new.described, new.picture(), new.scene()))
                kept[:] = sorted(kept, key=lambda entry: entry.priority)[:PER_KIND]

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the files into `folder`, and return their description for `metrics.json`."""
        entries = []
        for kind, kept in self._entries.items():
            for number, entry in enumerate(kept, 1):
                names = {"picture": f"gallery-{kind}-{number}.png", "scene": f"gallery-{kind}-{number}.mrb"}
                for role, name in names.items():
                    (folder / name).write_bytes(getattr(entry, role))
                entries.append(entry.described | names)
        kinds = {
            kind: {
                "title": title,
                "in_scans": self._counts[kind, False],
                "on_slices": self._counts[kind, True],
            }
            for kind, title in KINDS.items()
        }
        return {"protocol": PROTOCOL, "kinds": kinds, "entries": entries}


class _View:
    """Neither file names the case, so that one can be shown without the other files."""

    def __init__(self, case: LabelledCase, example: Example, mask: np.ndarray | None) -> None:
        study, self.grid, self.example = case.study, case.study.grid, example
        shown = (
            next((name for name in order if name in study.sequences), study.sequences[0])
            for order in (("flair", "t2"), ("t1ce", "t1"))
        )
        self.grays = {name: windowed(study, name) for name in shown}
        reference = (case.labels > 0) & case.outlined
        drawn = np.zeros_like(reference) if mask is None else mask > 0
        overlap = np.array([0, 1, 3, 2], np.uint8)[drawn + np.uint8(2) * reference]
        self.outlines = Outlines(
            overlap, {3: ("Reference", _AGREEMENT[3][1])} if mask is None else _AGREEMENT
        )
        self.center = _focus(example, reference, drawn)
        boxes = (("Reference box", example.target, CYAN), ("BrainRL box", example.box, YELLOW))
        self.boxes = [(name, bounds, color) for name, bounds, color in boxes if bounds is not None]
        self.described = {
            "kind": example.kind,
            "case": case.name,
            "label": example.label,
            "on_slice": example.on_slice,
            "center_ras_mm": self.grid.to_ras_mm(self.center).round(2).tolist(),
            "figures": {name: round(float(value), 4) for name, value in example.figures.items()},
        }

    def picture(self) -> bytes:
        example = self.example
        planes = [plane for plane, (axes, _) in PLANES.items() if min(np.take(self.grid.shape, axes[:2])) > 1]
        rows = [
            [SlicePicture(gray, plane, self.center, name, self.outlines) for plane in planes]
            for name, gray in self.grays.items()
        ]
        for panel in (panel for row in rows for panel in row):
            for _, bounds, color in self.boxes:
                panel.draw_if_crossed(bounds, color)
        facts = [example.label + " on one axial slice" * example.on_slice]
        facts += [
            form.format(example.figures[key]) for key, form in _FIGURES.items() if key in example.figures
        ]
        heading, content = f"{KINDS[example.kind]}: {', '.join(facts)}", io.BytesIO()
        legend = "Boxes: yellow BrainRL, cyan the reference."
        stacked([heading, *rows, self.outlines, legend]).save(content, "png", compress_level=3)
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
