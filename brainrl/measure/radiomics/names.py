"""pyradiomics' names for the standard features, in its column order."""

PREFIX = "original_"


def _size_matrix_names(small: str, large: str, size: str, unit: str) -> dict[str, str]:
    return {
        "small": f"{small}Emphasis",
        "large": f"{large}Emphasis",
        "low": f"LowGrayLevel{unit}Emphasis",
        "high": f"HighGrayLevel{unit}Emphasis",
        "small low": f"{small}LowGrayLevelEmphasis",
        "small high": f"{small}HighGrayLevelEmphasis",
        "large low": f"{large}LowGrayLevelEmphasis",
        "large high": f"{large}HighGrayLevelEmphasis",
        "level nonuniformity": "GrayLevelNonUniformity",
        "size nonuniformity": f"{size}NonUniformity",
        "size nonuniformity share": f"{size}NonUniformityNormalized",
        "level variance": "GrayLevelVariance",
        "size variance": f"{unit or size}Variance",
        "entropy": f"{unit or size}Entropy",
    } | (
        {"level nonuniformity share": "GrayLevelNonUniformityNormalized", "percentage": f"{unit}Percentage"}
        if unit
        else {}
    )


SIZE_MATRIX_NAMES = {
    "gldm": _size_matrix_names("SmallDependence", "LargeDependence", "Dependence", ""),
    "glrlm": _size_matrix_names("ShortRun", "LongRun", "RunLength", "Run"),
    "glszm": _size_matrix_names("SmallArea", "LargeArea", "SizeZone", "Zone"),
}
"""The three matrices share their statistics, and call them differently."""

FEATURES: dict[str, list[str]] = {
    "shape": [
        "Elongation", "Flatness", "LeastAxisLength", "MajorAxisLength", "Maximum2DDiameterColumn",
        "Maximum2DDiameterRow", "Maximum2DDiameterSlice", "Maximum3DDiameter", "MeshVolume",
        "MinorAxisLength", "Sphericity", "SurfaceArea", "SurfaceVolumeRatio", "VoxelVolume",
    ],
    "firstorder": [
        "10Percentile", "90Percentile", "Energy", "Entropy", "InterquartileRange", "Kurtosis", "Maximum",
        "MeanAbsoluteDeviation", "Mean", "Median", "Minimum", "Range", "RobustMeanAbsoluteDeviation",
        "RootMeanSquared", "Skewness", "TotalEnergy", "Uniformity", "Variance",
    ],
    "glcm": [
        "Autocorrelation", "ClusterProminence", "ClusterShade", "ClusterTendency", "Contrast", "Correlation",
        "DifferenceAverage", "DifferenceEntropy", "DifferenceVariance", "Id", "Idm", "Idmn", "Idn", "Imc1",
        "Imc2", "InverseVariance", "JointAverage", "JointEnergy", "JointEntropy", "MCC",
        "MaximumProbability", "SumAverage", "SumEntropy", "SumSquares",
    ],
    **{kind: sorted(names.values()) for kind, names in SIZE_MATRIX_NAMES.items()},
    "ngtdm": ["Busyness", "Coarseness", "Complexity", "Contrast", "Strength"],
}  # fmt: skip


def column_name(kind: str, feature: str) -> str:
    return f"{PREFIX}{kind}_{feature}"
