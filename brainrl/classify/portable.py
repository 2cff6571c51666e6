"""Features that carry between scanners: none changes when the image's intensities are multiplied.

They come from first-order and shape columns, so any pyradiomics table has them, whatever its bin width.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from brainrl.classify.cohort import AGE
from brainrl.measure.radiomics.names import PREFIX, column_name

Measured = Mapping[str, np.ndarray | float]
"""By column, the values of many cases or the value of one."""
_RELATIVE = "relative_"
_STATISTICS = {
    "low": "10Percentile", "median": "Median", "mean": "Mean", "high": "90Percentile", "variance": "Variance",
    "quartiles": "InterquartileRange", "deviation": "MeanAbsoluteDeviation",
    "robust": "RobustMeanAbsoluteDeviation", "least": "Minimum", "most": "Maximum",
}  # fmt: skip
_RATIOS: dict[str, Callable[[Mapping[str, np.ndarray]], np.ndarray]] = {
    "10PercentileOverMedian": lambda s: s["low"] / s["level"],
    "90PercentileOverMedian": lambda s: s["high"] / s["level"],
    "MeanOverMedian": lambda s: s["mean"] / s["level"],
    "InterquartileRangeOverMedian": lambda s: s["quartiles"] / s["level"],
    "StandardDeviationOverMedian": lambda s: s["spread"] / s["level"],
    "MeanAboveMedian": lambda s: (s["mean"] - s["median"]) / s["spread"],
    "UpperTail": lambda s: (s["high"] - s["median"]) / s["spread"],
    "LowerTail": lambda s: (s["median"] - s["low"]) / s["spread"],
    "MaximumAboveMedian": lambda s: (s["most"] - s["median"]) / s["spread"],
    "MinimumBelowMedian": lambda s: (s["median"] - s["least"]) / s["spread"],
    "InterquartileRange": lambda s: s["quartiles"] / s["spread"],
    "MeanAbsoluteDeviation": lambda s: s["deviation"] / s["spread"],
    "RobustMeanAbsoluteDeviation": lambda s: s["robust"] / s["spread"],
}
_SIZES = ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Maximum3DDiameter", "LeastAxisLength")
FAMILIES = {
    "intensity": [
        *(column_name("firstorder", name) for name in ("Skewness", "Kurtosis")),
        *(_RELATIVE + name for name in _RATIOS),
    ],
    "form": [column_name("shape", name) for name in ("Sphericity", "Elongation", "Flatness")],
    "size": [column_name("shape", name) for name in _SIZES],
}


def portable_names(columns: Collection[str], families: Collection[str]) -> list[str]:
    """The families' features, for every sequence and region that `columns` covers."""
    prefixes = dict.fromkeys(name.partition(PREFIX)[0] for name in columns if PREFIX in name) or [""]
    return [prefix + name for prefix in prefixes for family in families for name in FAMILIES[family]]


def measured_columns(features: Collection[str]) -> list[str]:
    """The columns that must be measured for these features, apart from the age."""
    return list(dict.fromkeys(column for one in features if one != AGE for column in _sources(one).values()))


def feature_matrix(features: Collection[str], measured: Measured, ages: ArrayLike) -> np.ndarray:
    """[case, feature]."""
    return np.column_stack([ages if one == AGE else _values(one, measured) for one in features])


def lacks_true_zero(features: Collection[str], measured: Measured) -> np.ndarray:
    """Cases whose intensities were shifted, as by z-scoring, so that ratios to the median mean nothing."""
    lows = {sources["low"] for sources in map(_sources, features) if "low" in sources}
    return np.any([np.less(measured[column], 0) for column in lows], axis=0)


def _sources(feature: str) -> dict[str, str]:
    prefix, relative, ratio = feature.partition(_RELATIVE)
    if not (relative and ratio in _RATIOS):
        return {"itself": feature}
    return {key: prefix + column_name("firstorder", name) for key, name in _STATISTICS.items()}


def _values(feature: str, measured: Measured) -> np.ndarray:
    statistics = {key: np.atleast_1d(measured[column]) for key, column in _sources(feature).items()}
    if "itself" in statistics:
        return statistics["itself"]
    with np.errstate(all="ignore"):
        statistics["spread"] = np.sqrt(statistics["variance"])
        statistics["level"] = np.where(statistics["low"] < 0, np.nan, statistics["median"])
        values = _RATIOS[feature.partition(_RELATIVE)[2]](statistics)
    return np.where(np.isfinite(values), values, np.nan)
