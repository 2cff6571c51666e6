"""Statistics of a region's intensities, wherever the voxels lie."""

import numpy as np

from brainrl.measure.radiomics.gray_levels import GrayLevels, entropy_bits


def intensity_features(values: np.ndarray, voxel_mm3: float, shift: float) -> dict[str, float]:
    """`shift` is added for the three energy features only, to keep negative values from counting as large."""
    ordered = np.sort(values.astype(float))
    p10, p25, median, p75, p90 = np.percentile(ordered, [10, 25, 50, 75, 90])
    mean = ordered.mean()
    centered = ordered - mean
    squares = centered * centered
    variance = squares.mean()
    middle = ordered[np.searchsorted(ordered, p10) : np.searchsorted(ordered, p90, side="right")]
    energy = np.square(ordered + shift).sum()
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": energy,
        "InterquartileRange": p75 - p25,
        "Kurtosis": (squares * squares).mean() / variance**2 if variance else 0.0,
        "Maximum": ordered[-1],
        "MeanAbsoluteDeviation": np.abs(centered).mean(),
        "Mean": mean,
        "Median": median,
        "Minimum": ordered[0],
        "Range": ordered[-1] - ordered[0],
        "RobustMeanAbsoluteDeviation": np.abs(middle - middle.mean()).mean() if middle.size else np.nan,
        "RootMeanSquared": np.sqrt(energy / ordered.size),
        "Skewness": (squares * centered).mean() / variance**1.5 if variance else 0.0,
        "TotalEnergy": energy * voxel_mm3,
        "Variance": variance,
    }


def histogram_features(gray: GrayLevels) -> dict[str, float]:
    shares = gray.counts / gray.counts.sum()
    return {"Entropy": entropy_bits(shares), "Uniformity": shares @ shares}
