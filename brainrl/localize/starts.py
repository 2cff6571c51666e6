"""The boxes that agents start from, in training and in use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brainrl.imaging.geometry import as_slices, bounds_iou, bounds_size
from brainrl.imaging.labels import SPECK_MM3, Component, components
from brainrl.localize.actions import MIN_SIZE_MM
from brainrl.localize.agent import AgentSettings
from brainrl.localize.candidates import TRAINING_CANDIDATES, find_candidates
from brainrl.localize.environment import initial_states
from brainrl.localize.views import SearchImage

POINT_BOX_MM = 12
_MIN_SLICE_PIXELS = 6
_SMALL_MM = 15


def fitted(bounds: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Whole-number bounds inside an image, and large enough to search from."""
    limit = np.array(shape[: bounds.shape[-1]])
    low = np.rint(bounds[0]).clip(0, limit - MIN_SIZE_MM)
    return np.array([low, np.rint(bounds[1]).clip(low + MIN_SIZE_MM, limit)], int)


def around(point: np.ndarray, size_mm: float | np.ndarray = POINT_BOX_MM) -> np.ndarray:
    return point + np.array([[-0.5], [0.5]]) * size_mm


def anywhere(size_mm: Sequence[int], shape: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """A box of this size at a random place in an image."""
    size = np.minimum(size_mm, shape[: len(size_mm)])
    low = rng.integers(0, np.array(shape[: len(size)]) - size + 1)
    return np.array([low, low + size])


def displaced(
    target: np.ndarray, shape: Sequence[int], iou_range: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """`target` moved and resized at random, until its IoU with where it was lies within `iou_range`."""
    size = bounds_size(target)
    for _ in range(200):
        spread = rng.random()
        center = target.mean(axis=0) + rng.uniform(-0.6, 0.6, size.shape) * size * spread
        scale = np.exp((rng.uniform(-0.6, 0.8) + rng.uniform(-0.5, 0.5, size.shape)) * spread)
        box = fitted(around(center, size * scale), shape)
        if iou_range[0] <= bounds_iou(box, target) <= iou_range[1]:
            break
    return box


@dataclass(frozen=True, eq=False)
class _Place:
    """A volume or one slice: the lesions on it, largest first, and the boxes of its candidates.

    `decoys` are the candidates that hold no lesion. An agent has to learn to stop on them.
    """

    image: int
    slice_index: int
    brain: np.ndarray
    lesions: list[Component]
    candidates: np.ndarray
    decoys: list[np.ndarray]


class TrainingStarts:
    """Draws training episodes. `lesions` holds each image's reference mask."""

    def __init__(
        self,
        settings: AgentSettings,
        images: Sequence[SearchImage],
        lesions: Sequence[np.ndarray],
        trusted_iou: float,
    ):
        self.settings, self.images, self.trusted_iou = settings, images, trusted_iou
        in_3d = settings.environment.dimensions == 3
        places = [
            self._place(index, mask, slice_index)
            for index, mask in enumerate(lesions)
            for slice_index in (
                [None] if in_3d else np.flatnonzero(images[index].brain.any(axis=(0, 1))).tolist()
            )
        ]
        self.with_lesions = [place for place in places if place.lesions]
        self.misleading = [place for place in places if (place.decoys if in_3d else not place.lesions)]
        self.with_small = [
            place for place in self.with_lesions if bounds_size(place.lesions[0].bounds).max() <= _SMALL_MM
        ]
        shares = settings.starts.model_dump()
        shares["background"] *= bool(self.misleading)
        self.kinds, self.chances = list(shares), np.array(list(shares.values())) / sum(shares.values())

    def _place(self, index: int, mask: np.ndarray, slice_index: int | None) -> _Place:
        image = self.images[index]
        where = np.s_[...] if slice_index is None else np.s_[:, :, slice_index]
        lesions = components(mask[where], SPECK_MM3 if slice_index is None else _MIN_SLICE_PIXELS)
        searched = image.evidence is not None and (lesions or slice_index is None)
        candidates = find_candidates(image.evidence[where])[:TRAINING_CANDIDATES] if searched else []  # type: ignore[index]
        boxes = np.array([candidate.bounds for candidate in candidates])
        decoys = [box for box in boxes if not mask[where][as_slices(box)].any()]
        return _Place(index, slice_index or 0, image.brain_bounds(slice_index), lesions, boxes, decoys)

    def __call__(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.vstack(
            [self._draw(self.kinds[kind], rng) for kind in rng.choice(len(self.kinds), count, p=self.chances)]
        )

    def _draw(self, kind: str, rng: np.random.Generator) -> np.ndarray:
        places = self.misleading if kind == "background" else self.with_lesions
        if kind != "background" and self.with_small and rng.random() < self.settings.small_lesion_share:
            places = self.with_small
        place = places[rng.integers(len(places))]
        shape = self.images[place.image].brain.shape
        if kind == "background":
            box = place.decoys[rng.integers(len(place.decoys))] if place.decoys else place.brain
            return initial_states(fitted(box, shape)[None], place.image, place.slice_index)
        # From the whole brain, nothing tells the agent which lesion is meant, except that it is the largest.
        largest = self.settings.largest_target_first and (kind == "whole_brain" or rng.random() < 0.5)
        lesion = place.lesions[0 if largest else rng.integers(len(place.lesions))]
        overlaps = bounds_iou(place.candidates, lesion.bounds) if len(place.candidates) else np.zeros(1)
        target = lesion.bounds
        # What little separates a good candidate from a large lesion's box is the rater's hand. With a few
        # dozen patients an agent memorizes that, and then spoils good candidates in new ones.
        if overlaps.max() > self.trusted_iou and bounds_size(target).max() > _SMALL_MM:
            target = place.candidates[overlaps.argmax()]
        if kind == "whole_brain":
            box = place.brain
        elif kind == "anywhere":
            box = anywhere(self.settings.box_mm[: target.shape[1]], shape, rng)
        elif kind == "point":
            voxel = np.unravel_index(rng.choice(np.flatnonzero(lesion.mask)), lesion.mask.shape)
            box = around(lesion.bounds[0] + voxel + 0.5, rng.uniform(0.7, 1.5) * POINT_BOX_MM)
        elif kind == "candidate" and overlaps.max() > 0.1:
            box = place.candidates[overlaps.argmax()]
        else:
            box = displaced(lesion.bounds, shape, (0.04, 0.7), rng)
        return initial_states(fitted(box, shape)[None], place.image, place.slice_index, target[None])
