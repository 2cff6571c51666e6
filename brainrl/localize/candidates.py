"""Places worth searching, from the evidence map alone."""

from dataclasses import dataclass

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import as_slices
from brainrl.imaging.labels import Component, components
from brainrl.localize.views import PROBABILITY_OF_CODE, TUMOR_CODE

# A study with more is refused. Training, where a young network marks specks everywhere, takes the heaviest.
MAX_CANDIDATES, TRAINING_CANDIDATES = 500, 64
_MIN_VOXELS = 8
_POSSIBLE = np.uint8(np.searchsorted(PROBABILITY_OF_CODE, 0.15))


class TooManyCandidates(InputError):
    """An evaluation scores such a scan as one without findings, and goes on."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A connected region of evidence. `probabilities` are those of its voxels."""

    region: Component
    probabilities: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        return self.region.bounds

    @property
    def mass(self) -> float:
        return float(self.probabilities.sum())


def find_candidates(evidence: np.ndarray) -> list[Candidate]:
    """The regions of probability 0.5 or more, and fainter ones that hold none of those; heaviest first.

    `evidence` is a `SearchImage`'s, or one slice of it.
    """
    found = []
    min_voxels = _MIN_VOXELS if evidence.ndim == 3 else 1
    for faint in components(evidence >= _POSSIBLE, min_voxels):
        codes = evidence[as_slices(faint.bounds)] * faint.mask
        likely = components(codes >= TUMOR_CODE, min_voxels)
        for region in [Component(one.bounds + faint.bounds[0], one.mask) for one in likely] or [faint]:
            found.append(
                Candidate(region, PROBABILITY_OF_CODE[evidence[as_slices(region.bounds)][region.mask]])
            )
    return sorted(found, key=lambda candidate: -candidate.mass)
