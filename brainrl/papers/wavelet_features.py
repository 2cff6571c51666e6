"""Wavelet features of every voxel, and their clusters."""

import warnings

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch.nn import functional

from brainrl.papers import dtcwt

ENERGY_LEVELS = 2
# Energy is high on every edge, healthy or not, so it gets less say than intensity.
_ENERGY_WEIGHT = 0.25
_CLUSTERED_VOXELS = 20_000


def wavelet_features(image: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """[x, y, z, feature] for z-scored [x, y, z, sequence]: intensities, then each level's root energy."""
    channels = torch.from_numpy(image).movedim(-1, 0)
    energies = torch.stack([energy for channel in channels for energy in _root_energies(channel)], -1).numpy()
    spread = energies[brain].std(axis=0) + 1e-6
    return np.concatenate([image, energies * (_ENERGY_WEIGHT / spread)], axis=-1)


def _root_energies(channel: torch.Tensor) -> list[torch.Tensor]:
    x, y, z = channel.shape
    maps = []
    for level, detail in enumerate(dtcwt.transform(channel, ENERGY_LEVELS).details):
        cells = detail.square().mean(dim=(0, 1, 2)).sqrt()[None, None]
        maps.append(
            functional.interpolate(cells, scale_factor=2 << level, mode="trilinear")[0, 0, :x, :y, :z]
        )
    return maps


def cluster_energies(features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Cluster [voxel, feature] by k-means, and model each cluster as a Gaussian.

    Returns the negative log-likelihoods [cluster, voxel] and the means. Empty clusters are left out.
    """
    sample = features[:: max(1, len(features) // _CLUSTERED_VOXELS)].astype(float)
    with warnings.catch_warnings(action="ignore"):  # About empty clusters, in a box of few distinct values.
        _, members = kmeans2(sample, min(count, len(sample)), minit="++", seed=0)
    groups = [sample[members == cluster] for cluster in np.unique(members)]
    means = np.array([group.mean(axis=0) for group in groups], np.float32)
    variances = np.array([group.var(axis=0) + 0.02 for group in groups], np.float32)
    constant = (means**2 / variances + np.log(variances)).sum(axis=1, keepdims=True)
    return ((1 / variances) @ features.T**2 - (2 * means / variances) @ features.T + constant) / 2, means
