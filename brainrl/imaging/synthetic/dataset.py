"""Draws training variants of tumor cases: augmented, with some sequences and with synthetic lesions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from brainrl.imaging.labels import BRAIN, CORE, REGIONS, WHOLE
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.synthetic.augment import (
    LEVELS_PER_SIGMA,
    Augmentation,
    PackedCase,
    loosen_mask,
    reacquired,
    warped,
)
from brainrl.imaging.synthetic.lesions import Donor, donor_from, implant

# A lesion that cannot be seen would teach the network to guess.
_MIN_CONTRAST = 0.7
_SEQUENCE_SETS = {
    SEQUENCES: 0.50,
    ("t1ce", "flair"): 0.12,
    ("t1",): 0.10,
    ("t1ce",): 0.06,
    ("t2",): 0.04,
    ("flair",): 0.04,
    (): 0.14,  # Any subset.
}


class AugmentedCase(NamedTuple):
    """`image` is [sequence, x, y, z]. `synthetic` holds the bounds of each synthetic lesion.

    `known` tells for each of `REGIONS` whether `tissue` is right about it, in the case and in those lesions.
    """

    image: Tensor
    tissue: Tensor
    sequences: tuple[str, ...]
    synthetic: list[np.ndarray]
    known: list[bool]


class AugmentedDataset:
    def __init__(self, cases: Sequence[PackedCase], augmentation: Augmentation, drop_sequences: bool = True):
        self.cases, self.augmentation, self.drop_sequences = cases, augmentation, drop_sequences

    @cached_property
    def donors(self) -> dict[int, list[Donor]]:
        """Where no mask knows a core, whole tumors are shrunk in its place."""
        whole = _donors(self.cases, WHOLE)
        return {CORE: _donors(self.cases, CORE) or whole, WHOLE: whole}

    def draw(
        self,
        case: PackedCase,
        center: np.ndarray,
        shape: tuple[int, ...],
        lesions: int,
        rng: np.random.Generator,
    ) -> AugmentedCase:
        sequences = self._some_of(case.sequences, rng)
        image, tissue = warped(case, center, shape, self.augmentation, rng)
        healthy = len(case.target_points) == 0
        tried = [self._add_lesion(image, tissue, sequences, healthy, rng) for _ in range(lesions)]
        placed = [one for one in tried if one]
        if rng.random() < self.augmentation.loose_mask_chance:
            loosen_mask(image, tissue, rng)
        brain = (tissue >= BRAIN).float()
        for index, name in enumerate(SEQUENCES):
            image[index] = reacquired(image[index], brain, self.augmentation, rng) if name in sequences else 0
        known = set(case.regions).intersection(*(donor.regions for donor, _ in placed))
        return AugmentedCase(
            image, tissue, sequences, [bounds for _, bounds in placed], [one in known for one in REGIONS]
        )

    def _some_of(self, present: tuple[str, ...], rng: np.random.Generator) -> tuple[str, ...]:
        if not self.drop_sequences:
            return present
        wanted = list(_SEQUENCE_SETS)[rng.choice(len(_SEQUENCE_SETS), p=list(_SEQUENCE_SETS.values()))]
        kept = [name for name in present if (name in wanted if wanted else rng.random() < 0.6)]
        return tuple(kept) or present

    def _add_lesion(
        self,
        image: Tensor,
        tissue: Tensor,
        sequences: tuple[str, ...],
        healthy: bool,
        rng: np.random.Generator,
    ) -> tuple[Donor, np.ndarray] | None:
        # Healthy brains get large tumors too, or the network would learn their scanner and not their health.
        if rng.random() < (0.4 if healthy else 0.12):
            level, diameter_mm = WHOLE, rng.uniform(10, 50 if healthy else 30)
        else:
            level, diameter_mm = CORE, 4.5 * 3 ** rng.random()
        donors = [donor for donor in self.donors[level] if set(sequences) <= set(donor.sequences)]
        if not donors:
            return None
        donor = donors[rng.integers(len(donors))]
        # A few dozen donors do not span the looks of small lesions, so their brightness varies too.
        cube = donor.cube.clone()
        for sequence in range(len(SEQUENCES)):
            cube[0, sequence] *= rng.uniform(0.65, 1.2)
            cube[0, sequence] += cube[0, len(SEQUENCES)] * rng.uniform(-0.3, 0.3)
        voxels, donor = torch.movedim(image, 0, -1).numpy(), replace(donor, cube=cube)
        bounds = implant(voxels, tissue.numpy(), donor, diameter_mm, rng, sequences, _MIN_CONTRAST)
        return None if bounds is None else (donor, bounds)


def _donors(cases: Sequence[PackedCase], level: int) -> list[Donor]:
    found = (
        donor_from(c.voxels[..., :-1], c.tissue, c.sequences, level, c.regions) for c in cases if c.outlined
    )
    donors = [donor for donor in found if donor]
    for donor in donors:
        donor.cube[:, : len(SEQUENCES)] /= LEVELS_PER_SIGMA
    return donors
