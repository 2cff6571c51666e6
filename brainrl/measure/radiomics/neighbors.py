"""Which gray levels lie next to which: co-occurrence (GLCM) and neighborhood tone difference (NGTDM)."""

import numpy as np

from brainrl.measure.radiomics.gray_levels import EPSILON, GrayLevels, entropy_bits, mean_over_directions
from brainrl.measure.radiomics.settings import RadiomicsSettings

_FLAT_COARSENESS = 1e6
# One integer carries a neighborhood's count of voxels in its low bits, and their sum of levels above.
_COUNT_BITS = 10


def glcm_features(gray: GrayLevels, spacing_mm: np.ndarray, settings: RadiomicsSettings) -> dict[str, float]:
    """The mean over directions or, with a weighting norm, the features of their weighted sum."""
    side = len(gray.levels) + 1
    rows, voxels = gray.ranks * side, gray.block.ravel()
    found, merged = [], np.zeros((side - 1, side - 1))
    for offset, step in gray.directions(settings.distances):
        pairs = np.bincount(rows + voxels[step:].take(gray.positions), minlength=side * side)
        counts = pairs.reshape(side, side)[1:, 1:]
        if settings.weightingNorm:
            length_mm = settings.step_length(offset * spacing_mm)
            merged += counts * np.exp(-(length_mm**2))
        elif counts.any():
            found.append(_matrix_features(counts, gray.levels))
    return _matrix_features(merged, gray.levels) if merged.any() else mean_over_directions(found)


def _matrix_features(counts: np.ndarray, levels: np.ndarray) -> dict[str, float]:
    joint = (counts + counts.T) / (2 * counts.sum())
    marginal = joint.sum(axis=1)
    rows, columns = np.nonzero(joint)
    shares, first, second = joint[rows, columns], levels[rows], levels[columns]
    mean = marginal @ levels
    variance = marginal @ (levels - mean) ** 2
    covariance = shares @ ((first - mean) * (second - mean))
    joint_entropy, level_entropy = entropy_bits(shares), entropy_bits(marginal)
    is_one_level = np.count_nonzero(marginal) == 1
    information = 0.0 if is_one_level else max(2 * level_entropy - joint_entropy, 0.0)
    return {
        "Autocorrelation": shares @ (first * second),
        "Correlation": 1.0 if is_one_level else covariance / variance,
        "Imc1": 0.0 if is_one_level else -information / level_entropy,
        "Imc2": np.sqrt(-np.expm1(-2 * information)),
        "JointAverage": mean,
        "JointEnergy": shares @ shares,
        "JointEntropy": joint_entropy,
        "MCC": _maximal_correlation(joint, marginal),
        "MaximumProbability": shares.max(),
        "SumSquares": variance,
        **_sum_features(np.bincount(first + second, shares), mean),
        **_difference_features(np.bincount(np.abs(first - second), shares), levels[-1]),
    }


def _sum_features(shares: np.ndarray, mean_level: float) -> dict[str, float]:
    centered = np.arange(len(shares)) - 2 * mean_level
    squares = centered * centered
    return {
        "ClusterProminence": shares @ (squares * squares),
        "ClusterShade": shares @ (squares * centered),
        "ClusterTendency": shares @ squares,
        "SumAverage": 2 * mean_level,
        "SumEntropy": entropy_bits(shares),
    }


def _difference_features(shares: np.ndarray, top_level: int) -> dict[str, float]:
    gaps = np.arange(len(shares), dtype=float)
    mean = shares @ gaps
    return {
        "Contrast": shares @ gaps**2,
        "DifferenceAverage": mean,
        "DifferenceEntropy": entropy_bits(shares),
        "DifferenceVariance": shares @ (gaps - mean) ** 2,
        "Id": shares @ (1 / (1 + gaps)),
        "Idm": shares @ (1 / (1 + gaps**2)),
        "Idmn": shares @ (1 / (1 + (gaps / top_level) ** 2)),
        "Idn": shares @ (1 / (1 + gaps / top_level)),
        "InverseVariance": shares[1:] @ (1 / gaps[1:] ** 2),
    }


def _maximal_correlation(joint: np.ndarray, marginal: np.ndarray) -> float:
    """The root of the second eigenvalue of Haralick's Q, which is similar to the square of this matrix.

    The symmetric form needs no matrix product and a far cheaper solver.
    """
    if len(marginal) < 2:
        return 1.0
    eigenvalues = np.linalg.eigvalsh(joint / np.sqrt(np.outer(marginal, marginal) + EPSILON))
    return float(np.sort(np.abs(eigenvalues))[-2])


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
