"""Features of the neighborhood gray tone difference matrix (NGTDM)."""

import numpy as np

from brainrl.measure.radiomics.gray_levels import GrayLevels
from brainrl.measure.radiomics.settings import RadiomicsSettings

_FLAT_COARSENESS = 1e6
# One integer carries a neighborhood's count of voxels in its low bits, and their sum of levels above.
_COUNT_BITS = 10


def ngtdm_features(gray: GrayLevels, settings: RadiomicsSettings) -> dict[str, float]:
    differences = _differences_by_level(gray, settings)
    voxels, levels = len(gray.positions), gray.levels.astype(float)
    shares = gray.counts / voxels
    weighted, total = shares * differences, differences.sum()
    gaps = np.abs(np.subtract.outer(levels, levels))
    pair_shares = np.add.outer(shares, shares)
    spread = np.abs(np.subtract.outer(levels * shares, levels * shares)).sum()
    level_pairs = len(levels) * (len(levels) - 1)
    return {
        "Busyness": weighted.sum() / spread if spread else 0.0,
        "Coarseness": 1 / weighted.sum() if total else _FLAT_COARSENESS,
        "Complexity": (gaps * np.add.outer(weighted, weighted) / pair_shares).sum() / voxels,
        "Contrast": shares @ gaps**2 @ shares * total / voxels / level_pairs if level_pairs else 0.0,
        "Strength": (pair_shares * gaps**2).sum() / total if total else 0.0,
    }


def _differences_by_level(gray: GrayLevels, settings: RadiomicsSettings) -> np.ndarray:
    """For each level, how far its voxels lie from the mean of their neighbors, in total."""
    image = gray.level_image(np.uint32)
    own = image[gray.positions]
    image[gray.positions] = (own << _COUNT_BITS) + 1
    around = np.zeros_like(image)
    for _, step in gray.directions(settings.distances):
        around[step:] += image[:-step]
        around[:-step] += image[step:]
    packed = around[gray.positions]
    sums, counts = packed >> _COUNT_BITS, packed & (2**_COUNT_BITS - 1)
    return gray.count_by_level(gray.ranks, np.abs(own - sums / np.maximum(counts, 1)) * (counts > 0))
