"""Features of the gray level co-occurrence matrix (GLCM): which levels lie next to which."""

import numpy as np

from brainrl.measure.radiomics.gray_levels import EPSILON, GrayLevels, entropy_bits, mean_over_directions
from brainrl.measure.radiomics.settings import RadiomicsSettings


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
    is_single_slice = np.count_nonzero(marginal) == 1
    information = 0.0 if is_single_slice else max(2 * level_entropy - joint_entropy, 0.0)
    return {
        "Autocorrelation": shares @ (first * second),
        "Correlation": 1.0 if is_single_slice else covariance / variance,
        "Imc1": 0.0 if is_single_slice else -information / level_entropy,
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
