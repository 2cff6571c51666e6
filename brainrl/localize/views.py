"""What an agent sees: square pictures of its box and a margin, one per plane."""

from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import expit

from brainrl.imaging.geometry import PLANE_AXES, mask_bounds
from brainrl.imaging.preparing.prepare import LEVELS_PER_SIGMA, quantized
from brainrl.imaging.sequences import SEQUENCES
from brainrl.presets import Settings

_LOGIT_LIMIT = 7.0
_NEIGHBOR_SLICES = 2
_SLAB_MM = 4
LOG_ODDS_CHANNEL, _PLANE_CHANNEL, _DEEPEST_CHANNEL, _REACH_CHANNEL, BOX_CHANNEL = range(
    4, 9
)  # After the sequences.
PROBABILITY_OF_CODE = expit(np.linspace(-_LOGIT_LIMIT, _LOGIT_LIMIT, 256)).astype(np.float32)
PROBABILITY_OF_CODE[0] = 0
TUMOR_CODE = np.uint8(np.searchsorted(PROBABILITY_OF_CODE, 0.5))


class ViewSettings(Settings):
    """The margin on each side is `margin_share` of the box, and at least `margin_mm`."""

    pixels: int = Field(32, ge=16, multiple_of=16)
    margin_share: float = Field(0.25, ge=0)
    margin_mm: int = Field(4, ge=0)
    evidence: bool = True

    @property
    def channels(self) -> int:
        return BOX_CHANNEL + 1 if self.evidence else len(SEQUENCES)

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

    @cached_property
    def slab_maxima(self) -> list[np.ndarray]:
        """Per axis, the evidence's maximum over each slab, slabs first. A projection reads only these."""
        assert self.evidence is not None
        maxima = []
        for axis in range(3):
            planes = np.moveaxis(self.evidence, axis, 0)
            slabs = planes[::_SLAB_MM].copy(order="K")
            for offset in range(1, _SLAB_MM):
                others = planes[offset::_SLAB_MM]
                np.maximum(slabs[: len(others)], others, out=slabs[: len(others)])
            maxima.append(np.ascontiguousarray(slabs))
        return maxima

    def brain_bounds(self, slice_index: int | None = None) -> np.ndarray:
        return mask_bounds(self.brain if slice_index is None else self.brain[:, :, slice_index])


def _encoded(probabilities: np.ndarray) -> np.ndarray:
    codes = np.zeros(probabilities.shape, np.uint8, order="F")  # Keeps each axial slice in one piece.
    present = probabilities > PROBABILITY_OF_CODE[1]
    codes[present] = np.searchsorted(PROBABILITY_OF_CODE[:-1], probabilities[present])
    return codes


def view_axes(dimensions: int) -> list[tuple[int, int, int]]:
    return list(PLANE_AXES.values())[: 1 if dimensions == 2 else 3]


def render_views(image: SearchImage, box: np.ndarray, slice_index: int, settings: ViewSettings) -> np.ndarray:
    """[view, row, column, channel]: the sequences through the box's center and, with evidence, five more.

    Those are the evidence on that plane (as log-odds and as probability), its maximum across the box's
    depth, the rows and columns that it reaches, and the box itself. Reach is taken before shrinking the
    picture, which would blur away the thin tips that a box must enclose.
    """
    pixels, dimensions = settings.pixels, box.shape[1]
    window, shape = settings.windows(box).T.tolist(), image.brain.shape
    axes = [_axis(low, high, length, pixels) for (low, high), length in zip(window, shape, strict=False)]
    middle = [*(box.sum(axis=0) // 2).tolist(), slice_index]
    views = np.empty((len(view_axes(dimensions)), pixels, pixels, settings.channels), np.float32)
    for view, (row_axis, column_axis, depth) in zip(views, view_axes(dimensions), strict=True):
        rows, columns = axes[row_axis], axes[column_axis]
        plane = (slice(None),) * depth + (middle[depth],)
        nearest, in_image = (
            (rows.nearest[:, None], columns.nearest),
            np.outer(rows.in_image, columns.in_image),
        )
        # The sequences are damped beside the evidence, which is the surer guide.
        gain = in_image * ((0.25 if settings.evidence else 1) / LEVELS_PER_SIGMA)
        view[..., : len(SEQUENCES)] = image.voxels[plane][nearest] * gain[..., None]
        if not settings.evidence or image.evidence is None:
            continue
        area = rows.run, columns.run
        if dimensions == 2:
            near = slice(max(slice_index - _NEIGHBOR_SLICES, 0), slice_index + _NEIGHBOR_SLICES + 1)
            projection = reduce(np.maximum, image.evidence[(*area, near)].transpose(2, 0, 1))
        else:
            slabs = slice(box[0, depth] // _SLAB_MM, -(-box[1, depth] // _SLAB_MM))
            projection = image.slab_maxima[depth][slabs, rows.run].max(axis=0)[:, columns.run]
        view[..., LOG_ODDS_CHANNEL] = image.evidence[plane][nearest] * in_image * (1 / 255)
        for channel, codes in (
            (_PLANE_CHANNEL, image.evidence[plane][area]),
            (_DEEPEST_CHANNEL, projection),
        ):
            view[..., channel] = rows.weights @ PROBABILITY_OF_CODE.take(codes) @ columns.weights.T
        in_rows, in_columns = rows.within(box[:, row_axis]), columns.within(box[:, column_axis])
        tumor = (projection if dimensions == 3 else image.evidence[plane][area]) >= TUMOR_CODE
        reach = rows.weights @ tumor[:, in_columns].any(axis=1), columns.weights @ tumor[in_rows].any(axis=0)
        view[..., _REACH_CHANNEL] = np.outer(*reach)
        view[..., BOX_CHANNEL] = np.outer(
            rows.weights[:, in_rows].sum(axis=1), columns.weights[:, in_columns].sum(axis=1)
        )
    return views


class _Axis(NamedTuple):
    """How one axis of a window maps to pixels. `run` is its part inside the image.

    `weights` [pixel, voxel] average the voxels that a pixel covers, which keeps edges finer than a pixel.
    """

    run: slice
    weights: np.ndarray
    nearest: np.ndarray
    in_image: np.ndarray

    def within(self, span: np.ndarray) -> slice:
        return slice(span[0] - self.run.start, span[1] - self.run.start)


def _axis(low: int, high: int, length: int, pixels: int) -> _Axis:
    weights, centers = _sampling(high - low, pixels)
    run, voxels = slice(max(low, 0), min(high, length)), centers + low
    nearest = np.minimum(np.maximum(voxels, 0), length - 1)
    return _Axis(
        run, weights[:, run.start - low : run.stop - low], nearest, (nearest == voxels).astype(np.float32)
    )


@cache
def _sampling(length: int, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    edges, voxels = np.linspace(0, length, pixels + 1)[:, None], np.arange(length)
    covered = np.minimum(edges[1:], voxels + 1) - np.maximum(edges[:-1], voxels)
    centers = (edges[:-1, 0] + edges[1:, 0]) / 2
    return (covered.clip(0) * pixels / length).astype(np.float32), centers.astype(np.intp)
