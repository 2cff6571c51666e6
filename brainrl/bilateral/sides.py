"""One search per side. The right side is mirrored, so that an agent always looks for a left structure.

A side follows from the place in the image and its header alone, so no network can swap the two.
"""

from dataclasses import dataclass

import numpy as np

from brainrl.imaging.geometry import Grid, as_slices, translation
from brainrl.imaging.labels import components
from brainrl.localize.candidates import find_candidates
from brainrl.localize.views import SearchImage
from brainrl.targets.target import LEFT, RIGHT

_AROUND_CANDIDATE_MM = np.array([[-6], [6]])


@dataclass(frozen=True, eq=False)
class Side:
    """`image` keeps one hemisphere as its brain, and the evidence around `candidate` only."""

    label: int
    image: SearchImage
    midline: float
    candidate: np.ndarray | None

    def oriented(self, array: np.ndarray) -> np.ndarray:
        """An array of the study as the agent sees it, or back. Nothing is copied."""
        return array if self.label == LEFT else array[::-1]

    def oriented_bounds(self, bounds: np.ndarray) -> np.ndarray:
        if self.label == LEFT:
            return bounds
        return np.column_stack([len(self.image.brain) - bounds[::-1, 0], bounds[:, 1:]])

    def oriented_grid(self, grid: Grid) -> Grid:
        if self.label == LEFT:
            return grid
        return Grid(grid.shape, grid.affine @ translation((grid.shape[0] - 1, 0, 0)) @ np.diag([-1, 1, 1, 1]))

    def own_box(self, mask: np.ndarray) -> np.ndarray:
        """The filled box around the pieces of a study's mask that lie on this side, as the agent sees it."""
        filled = np.zeros(mask.shape, bool)
        pieces = [
            one.bounds for one in components(self.oriented(mask)) if one.bounds[:, 0].mean() < self.midline
        ]
        if pieces:
            filled[as_slices(np.array([np.min(pieces, axis=(0, 1)), np.max(pieces, axis=(0, 1))]))] = True
        return filled


def sides_of(image: SearchImage, min_mm3: float) -> list[Side]:
    width = len(image.brain)
    midline = float(np.average(np.arange(width) + 0.5, weights=np.count_nonzero(image.brain, axis=(1, 2))))
    evidence = None if image.evidence is None else image.evidence[::-1]
    mirrored = SearchImage(image.voxels[::-1], image.brain[::-1], evidence)
    return [_side(LEFT, image, midline, min_mm3), _side(RIGHT, mirrored, width - midline, min_mm3)]


def _side(label: int, image: SearchImage, midline: float, min_mm3: float) -> Side:
    hemisphere = image.brain & (np.arange(len(image.brain)) < midline)[:, None, None]
    if image.evidence is None:
        return Side(label, SearchImage(image.voxels, hemisphere), midline, None)
    least = min_mm3 * (image.brain.shape[1] > 1)
    found = (one.bounds for one in find_candidates(image.evidence) if one.mass >= least)
    candidate = next((bounds for bounds in found if bounds[:, 0].mean() < midline), None)
    evidence = np.zeros(image.brain.shape, np.uint8, order="F")
    if candidate is not None:
        near = as_slices((candidate + _AROUND_CANDIDATE_MM).clip(0))
        evidence[near] = image.evidence[near]
    return Side(label, SearchImage(image.voxels, hemisphere, evidence), midline, candidate)
