"""Synthetic lesions: real tumors, shrunk and blended into healthy tissue."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from brainrl.imaging.geometry import as_slices
from brainrl.imaging.labels import BRAIN, CORE, ENHANCING_CORE, REGIONS, WHOLE, components
from brainrl.imaging.sequences import SEQUENCES

_DONOR_SIDE = 32
_MIN_DONOR_VOXELS = 500
_PLACEMENT_TRIES = 30
_CLEARANCE_MM = 4


@dataclass(frozen=True, eq=False)
class Donor:
    """A tumor squeezed into a cube. Channels: each sequence times the mask, then whole, core, enhancing.

    `regions` are those that its mask knows.
    """

    cube: torch.Tensor
    proportions: np.ndarray
    sequences: tuple[str, ...]
    regions: tuple[str, ...]


def donor_from(
    image: np.ndarray,
    tissue: np.ndarray,
    sequences: tuple[str, ...],
    level: int,
    known: tuple[str, ...] = REGIONS,
) -> Donor | None:
    """The case's largest tumor (`level` WHOLE) or tumor core (CORE), if it has one worth shrinking."""
    found = components(tissue >= level) if REGIONS[level - WHOLE] in known else []
    if not found or found[0].voxels < _MIN_DONOR_VOXELS:
        return None
    where, mask = as_slices(found[0].bounds), found[0].mask
    regions = [tissue[where] >= one for one in (WHOLE, CORE, ENHANCING_CORE)]
    channels = np.stack([*np.moveaxis(image[where], -1, 0), *regions]).astype(np.float32) * mask
    cube = functional.interpolate(torch.from_numpy(channels)[None], (_DONOR_SIDE,) * 3, mode="trilinear")
    # A core that is implanted alone is all of its lesion.
    return Donor(
        cube,
        np.array(mask.shape) / max(mask.shape),
        sequences,
        ("whole", *(r for r in known if r != "whole")),
    )


def implant(
    image: np.ndarray,
    tissue: np.ndarray,
    donor: Donor,
    diameter_mm: float,
    rng: np.random.Generator,
    sequences: tuple[str, ...] = SEQUENCES,
    min_contrast: float = 0.0,
) -> np.ndarray | None:
    """Blend `donor` into `image` [x, y, z, sequence] and `tissue`, in place, away from other lesions.

    Returns the bounds that it fills, or None if there is no room or it would differ from the tissue
    that it replaces by less than `min_contrast` standard deviations in every one of `sequences`.
    """
    shape = np.maximum(np.rint(donor.proportions * diameter_mm), 3).astype(int)
    mode = "area" if rng.random() < 0.5 else "trilinear"
    lesion = functional.interpolate(donor.cube, tuple(shape.tolist()), mode=mode)[0].numpy()
    lesion = np.flip(lesion, tuple(1 + np.flatnonzero(rng.random(3) < 0.5))).transpose(
        *rng.permutation(3) + 1, 0
    )
    values, regions = lesion[..., : len(SEQUENCES)], lesion[..., len(SEQUENCES) :]
    share, mask = regions[..., :1], regions[..., 0] >= 0.5
    bounds = _healthy_place(tissue, mask, rng) if len(components(mask)) == 1 else None
    if bounds is None:
        return None
    where = as_slices(bounds)
    shown = [name in sequences for name in SEQUENCES]
    change = (values - share * image[where]) * shown * (tissue[where] >= BRAIN)[..., None]
    if np.abs(change[mask]).mean(axis=0).max() < min_contrast:
        return None
    image[where] += change
    tissue[where][mask] = BRAIN + (regions[mask] >= 0.5 * share[mask]).sum(axis=-1)
    return bounds


def _healthy_place(tissue: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    room = np.array(tissue.shape) - mask.shape - 2 * _CLEARANCE_MM
    for _ in range(_PLACEMENT_TRIES if (room > 0).all() else 0):
        low = rng.integers(room) + _CLEARANCE_MM
        bounds = np.array([low, low + mask.shape])
        around = tissue[as_slices(bounds + np.array([[-_CLEARANCE_MM], [_CLEARANCE_MM]]))]
        if (tissue[as_slices(bounds)][mask] == BRAIN).all() and around.max() == BRAIN:
            return bounds
    return None
