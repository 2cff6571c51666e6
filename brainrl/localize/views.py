"""What an agent sees: square pictures of its box and a margin, one per plane."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import Field
from scipy.special import expit

from brainrl.imaging.augment import LEVELS_PER_SIGMA, quantized
from brainrl.imaging.geometry import mask_bounds
from brainrl.imaging.sequences import SEQUENCES
from brainrl.presets import Settings

PLANE_AXES = {"axial": (0, 1, 2), "coronal": (0, 2, 1), "sagittal": (1, 2, 0)}
"""The order that puts a plane's own two axes first."""

_LOGIT_LIMIT = 7.0
_NEIGHBOR_SLICES = 2
PROBABILITY_OF_CODE = expit(np.linspace(-_LOGIT_LIMIT, _LOGIT_LIMIT, 256)).astype(np.float32)
PROBABILITY_OF_CODE[0] = 0


class ViewSettings(Settings):
    """The margin on each side is `margin_share` of the box, and at least `margin_mm`."""

    pixels: int = Field(32, ge=16, multiple_of=16)
    margin_share: float = Field(0.25, ge=0)
    margin_mm: int = Field(4, ge=0)
    evidence: bool = True

    @property
    def channels(self) -> int:
        return len(SEQUENCES) + 4 * self.evidence

    def windows(self, boxes: np.ndarray) -> np.ndarray:
        margin = np.rint((boxes[..., 1:, :] - boxes[..., :1, :]) * self.margin_share).clip(self.margin_mm)
        return boxes + (margin * [[-1], [1]]).astype(int)


@dataclass(frozen=True, eq=False)
class SearchImage:
    """`voxels` is int8 [x, y, z, sequence]. `evidence` is 8-bit log-odds, which keep faint evidence."""

    voxels: np.ndarray
    brain: np.ndarray
    evidence: np.ndarray | None = None

    @classmethod
    def of(cls, image: np.ndarray, brain: np.ndarray, probabilities: np.ndarray | None) -> "SearchImage":
        voxels = np.ascontiguousarray(quantized(image))
        return cls(voxels, brain, None if probabilities is None else _encoded(probabilities))

    def facing(self, plane: str) -> "SearchImage":
        """The same image with `plane` as its first two axes. Nothing is copied."""
        order = PLANE_AXES[plane]
        evidence = None if self.evidence is None else self.evidence.transpose(order)
        return SearchImage(self.voxels.transpose(*order, 3), self.brain.transpose(order), evidence)

    def brain_bounds(self, slice_index: int | None = None) -> np.ndarray:
        return mask_bounds(self.brain if slice_index is None else self.brain[:, :, slice_index])


def _encoded(probabilities: np.ndarray) -> np.ndarray:
    codes = np.zeros(probabilities.shape, np.uint8)
    present = probabilities > PROBABILITY_OF_CODE[1]
    codes[present] = np.searchsorted(PROBABILITY_OF_CODE[:-1], probabilities[present])
    return codes


def view_axes(dimensions: int) -> list[tuple[int, int, int]]:
    return list(PLANE_AXES.values())[: 1 if dimensions == 2 else 3]


def render_views(image: SearchImage, box: np.ndarray, slice_index: int, settings: ViewSettings) -> np.ndarray:
    """[view, channel, pixels, pixels]: the sequences through the box's center and, with evidence, four more.

    Those are the evidence on that plane (as probability and as log-odds), its maximum across the window's
    depth, and the box itself. The maximum shows how far a lesion reaches, which is what a box must enclose.
    """
    window = settings.windows(box).T.tolist()
    middle = (box.sum(axis=0) // 2).tolist()
    if len(window) == 2:
        window.append([slice_index - _NEIGHBOR_SLICES, slice_index + _NEIGHBOR_SLICES + 1])
        middle.append(slice_index)
    inside = [
        slice(max(low, 0), min(high, n)) for (low, high), n in zip(window, image.brain.shape, strict=True)
    ]
    weights = [
        _area_weights(high - low, settings.pixels)[:, run.start - low : run.stop - low]
        for (low, high), run in zip(window, inside, strict=True)
    ]
    views = np.empty(
        (len(view_axes(box.shape[1])), settings.channels, settings.pixels, settings.pixels), "f4"
    )
    for view, (rows, columns, depth) in zip(views, view_axes(box.shape[1]), strict=True):
        plane = tuple(middle[axis] if axis == depth else run for axis, run in enumerate(inside))
        layers = np.zeros((settings.channels, weights[rows].shape[1], weights[columns].shape[1]), np.float32)
        layers[: len(SEQUENCES)] = image.voxels[plane].transpose(2, 0, 1)
        if settings.evidence and image.evidence is not None:
            layers[-4] = image.evidence[plane]
            layers[-3] = PROBABILITY_OF_CODE.take(image.evidence[plane])
            layers[-2] = PROBABILITY_OF_CODE.take(image.evidence[tuple(inside)].max(axis=depth))
            layers[(-1, *(slice(*(box[:, axis] - inside[axis].start)) for axis in (rows, columns)))] = 1
        np.matmul(weights[rows] @ layers, weights[columns].T, out=view)
    return views * _channel_scales(settings.evidence)


@cache
def _channel_scales(evidence: bool) -> np.ndarray:
    # The sequences are damped beside the evidence, which is the surer guide.
    scales = [(0.25 if evidence else 1) / LEVELS_PER_SIGMA] * len(SEQUENCES) + [2 / 255, 2, 2, 1] * evidence
    return np.array(scales, np.float32)[:, None, None]


@cache
def _area_weights(length: int, pixels: int) -> np.ndarray:
    """[pixels, length]: each pixel as the mean of the voxels it covers, which keeps edges below pixel size."""
    edges, voxels = np.linspace(0, length, pixels + 1)[:, None], np.arange(length)
    covered = np.minimum(edges[1:], voxels + 1) - np.maximum(edges[:-1], voxels)
    return (covered.clip(0) * pixels / length).astype(np.float32)
