"""The paper's first segmentation: feature energy plus label energy on a Markov random field."""

import numpy as np
import torch
from scipy import ndimage

from brainrl.imaging.sequences import SEQUENCES
from brainrl.nets.filters import neighbor_sum
from brainrl.papers.wavelet_features import cluster_energies, wavelet_features

CLUSTERS = 20
SMOOTHNESS = 1.5
_SWEEPS = 6
_IMPOSSIBLE = 1e6
# A tumor cluster is denser in the box than around it. So is the healthy rim of high wavelet energy around
# the tumor, which only its intensity gives away.
_TUMOR_DENSITY_RATIO, _TUMOR_CONTRAST_Z = 2.5, 1.0
_ENHANCING_Z, _NECROTIC_Z = 1.0, -0.3


def first_segmentation(
    image: np.ndarray, brain: np.ndarray, box: np.ndarray, sequences: tuple[str, ...]
) -> np.ndarray:
    """Levels for a prepared window. `box` marks the tumor, and the rest shows what healthy tissue is like.

    Nothing here is learned.
    """
    if not ((box & brain).any() and (brain & ~box).any()):
        return np.zeros(brain.shape, np.uint8)
    present = image[..., [SEQUENCES.index(name) for name in sequences]]
    energies, means = cluster_energies(wavelet_features(present, brain)[brain], CLUSTERS)
    contrast = np.abs(means[:, : len(sequences)] - np.median(present[brain & ~box], axis=0)).max(axis=1)
    tumor = _gathers_in_box(energies.argmin(axis=0), box[brain], len(means)) & (contrast > _TUMOR_CONTRAST_Z)
    cluster_levels = tumor * _level_if_tumor(means, sequences)
    feature_energy = np.full((4, *brain.shape), _IMPOSSIBLE, np.float32)
    for level in np.unique(cluster_levels):
        feature_energy[level][brain] = energies[cluster_levels == level].min(axis=0)
    feature_energy[0][~(box & brain)] = -_IMPOSSIBLE
    levels = minimize_energy(feature_energy, SMOOTHNESS)
    # What a tumor encloses is its necrotic center, though it may look like spinal fluid.
    return np.where(ndimage.binary_fill_holes(levels > 0) & (levels == 0) & brain, np.uint8(2), levels)


def _gathers_in_box(members: np.ndarray, in_box: np.ndarray, count: int) -> np.ndarray:
    inside, outside = (np.bincount(members[part], minlength=count) / part.sum() for part in (in_box, ~in_box))
    return inside > _TUMOR_DENSITY_RATIO * outside


def _level_if_tumor(means: np.ndarray, sequences: tuple[str, ...]) -> np.ndarray:
    if "t1ce" not in sequences:
        return np.ones(len(means), int)
    contrast = means[:, sequences.index("t1ce")]
    return np.select([contrast > _ENHANCING_Z, contrast < _NECROTIC_Z], [3, 2], 1)


def minimize_energy(feature_energy: np.ndarray, smoothness: float) -> np.ndarray:
    """Labels for energies [label, x, y, z], where each pair of unlike face neighbors costs `smoothness`.

    Iterated conditional modes. Voxels of one checkerboard color share no face, so they all move at once.
    """
    energy = torch.from_numpy(feature_energy)
    labels = energy.min(dim=0).indices
    black = torch.from_numpy(sum(np.indices(labels.shape, sparse=True)) % 2 == 0)
    choices = torch.arange(len(energy)).view(-1, 1, 1, 1)
    for color in [black, ~black] * _SWEEPS:
        members = (labels == choices).to(torch.uint8)
        agreeing = sum(neighbor_sum(members, axis) for axis in (1, 2, 3))
        labels = torch.where(color, (energy - smoothness * agreeing).min(dim=0).indices, labels)
    return labels.to(torch.uint8).numpy()
