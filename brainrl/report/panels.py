"""Slices of a prepared study, as radiologists read it: the patient's right on the picture's left."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from brainrl.imaging.geometry import PLANE_AXES
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.sequences import SEQUENCES
from brainrl.targets import part_named

PANEL_PX = 360
# Each plane's axes, and the letters at its left, right, top and bottom.
_LETTERS = {"axial": "RLAP", "coronal": "RLSI", "sagittal": "APSI"}
PLANES = {plane: (axes, _LETTERS[plane]) for plane, axes in PLANE_AXES.items()}
_HEAT_STOPS = np.array([(60, 0, 110, 0), (190, 40, 90, 70), (250, 130, 20, 120), (255, 250, 160, 150)])
_BORDER_PX, _LINE_PX = 18, 21
YELLOW, CYAN = "#ffd400", "#3ffff0"

Grays = Callable[[tuple], np.ndarray]
"""Gives a slice's gray levels by its index."""
Overlay = Callable[["SlicePicture"], np.ndarray] | None
"""Gives a panel's RGBA pixels to lay over the image."""


def windowed(study: PreparedStudy, sequence: str) -> Grays:
    """With one window for the whole brain."""
    channel, brain = study.image[..., SEQUENCES.index(sequence)], study.brain
    sample = channel[::3, ::3, ::3][brain[::3, ::3, ::3]]
    low, high = np.percentile(sample, (0.2, 99.8))
    return lambda index: ((channel[index] - low) * (255 / (high - low + 1e-6))).clip(0, 255) * brain[index]


def heat_overlay(heat: np.ndarray) -> Overlay:
    def overlay(panel: SlicePicture) -> np.ndarray:
        values = panel.enlarged(heat[panel.index], Image.Resampling.BILINEAR)
        levels, stops = np.linspace(0, 1, 256), np.linspace(0, 1, len(_HEAT_STOPS))
        colors = np.stack([np.interp(levels, stops, channel) for channel in _HEAT_STOPS.T], axis=-1)
        return colors.astype(np.uint8)[(values * 255).astype(np.uint8)]

    return overlay


@dataclass(frozen=True, eq=False)
class Outlines:
    """An overlay of a label map on the study's grid. `legend` gives each label's title and color."""

    labels: np.ndarray
    legend: Mapping[int, tuple[str, tuple[int, int, int]]]

    @classmethod
    def of_parts(cls, labels: np.ndarray, parts: Mapping[int, str]) -> "Outlines":
        return cls(labels, {n: (part_named(key).title, part_named(key).color) for n, key in parts.items()})

    def __call__(self, panel: "SlicePicture") -> np.ndarray:
        values = panel.enlarged(self.labels[panel.index], Image.Resampling.NEAREST)
        edges = np.any([values != np.roll(values, by, axis) for by in (-1, 1) for axis in (0, 1)], axis=0)
        pixels = np.zeros((*values.shape, 4), np.uint8)
        for label, (_, color) in self.legend.items():
            pixels[edges & (values == label)] = (*color, 255)
        return pixels


class SlicePicture:
    def __init__(
        self, grays: Grays, plane: str, center: np.ndarray, title: str, overlay: Overlay = None
    ) -> None:
        (*self._axes, self._depth_axis), letters = PLANES[plane]
        self._depth = int(center[self._depth_axis])
        self.index = (slice(None),) * self._depth_axis + (self._depth,)
        gray = grays(self.index)
        self._scale = (PANEL_PX - 2 * _BORDER_PX) / max(*gray.shape, 180)
        self._size = tuple(max(1, round(length * self._scale)) for length in gray.shape)
        self._corner = [(PANEL_PX - length) // 2 for length in self._size]
        levels = self.enlarged(gray, Image.Resampling.BILINEAR).astype(np.uint8)
        image = Image.fromarray(levels).convert("RGBA")
        if overlay:
            image.alpha_composite(Image.fromarray(overlay(self)))
        self.picture = Image.new("RGB", (PANEL_PX, PANEL_PX))
        self.picture.paste(image, (self._corner[0], self._corner[1]))
        self._draw, self._font = ImageDraw.Draw(self.picture), ImageFont.load_default(14)
        self._draw.text((6, 3), title, "#aaaaaa", self._font)
        middle, far = PANEL_PX // 2, PANEL_PX - 10
        places = ((10, middle), (far, middle), (middle, 10), (middle, far))
        for letter, place in zip(letters, places, strict=True):
            self._draw.text(place, letter, "white", self._font, anchor="mm")

    def enlarged(self, values: np.ndarray, resampling: Image.Resampling) -> np.ndarray:
        # Axes run toward right, anterior and superior; on screen these are leftward and upward.
        on_screen = np.ascontiguousarray(values[::-1, ::-1].T, np.float32)
        return np.asarray(Image.fromarray(on_screen).resize((self._size[0], self._size[1]), resampling))

    def _pixel(self, point: np.ndarray) -> tuple[float, float]:
        x, y = np.add(self._corner, self._size) - point[self._axes] * self._scale
        return float(x), float(y)

    def draw_if_crossed(self, bounds: np.ndarray, color: str, label: str = "") -> None:
        if bounds[0, self._depth_axis] <= self._depth + 0.5 <= bounds[1, self._depth_axis]:
            self.draw_box(bounds, color, label)

    def draw_box(self, bounds: np.ndarray, color: str, label: str = "") -> None:
        """Drawn just outside the bounds, so that the line hides nothing of a small lesion."""
        (left, top), (right, bottom) = self._pixel(bounds[1]), self._pixel(bounds[0])
        self._draw.rectangle((left - 2, top - 2, right + 1, bottom + 1), outline=color)
        self._draw.text((left - 2, top - 3), label, color, self._font, anchor="lb")

    def draw_search(self, boxes: Sequence[np.ndarray]) -> None:
        self.draw_box(boxes[0], CYAN)
        if len(boxes) > 1:
            self._draw.line([self._pixel(box.mean(axis=0)) for box in boxes], CYAN)
        self.draw_box(boxes[-1], YELLOW)


Strip = str | list[SlicePicture] | Outlines
"""A line of text, a row of panels, or the legend of outlines."""


def stacked(strips: Sequence[Strip]) -> Image.Image:
    heights = [PANEL_PX if isinstance(strip, list) else _LINE_PX for strip in strips]
    page = Image.new("RGB", (len(PLANES) * PANEL_PX, sum(heights) + 6))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    for strip, top in zip(strips, np.cumsum([0, *heights[:-1]]).tolist(), strict=True):
        if isinstance(strip, str):
            draw.text((8, top + 3), strip, "white", font)
        elif isinstance(strip, Outlines):
            left = 8.0
            for title, color in strip.legend.values():
                draw.rectangle((left, top + 6, left + 12, top + 18), fill=color)
                draw.text((left + 18, top + 3), title, "white", font)
                left += draw.textlength(title, font) + 42
        else:
            for column, panel in enumerate(strip):
                page.paste(panel.picture, (column * PANEL_PX, top))
    return page
