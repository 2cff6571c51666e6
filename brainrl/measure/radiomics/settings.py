"""pyradiomics' settings. The fields keep its spelling, and its defaults."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from brainrl.measure.radiomics.names import FEATURES, column_name

_NORM_ORDERS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}
_FILTERS = (
    "LoG",
    "Wavelet",
    "Square",
    "SquareRoot",
    "Logarithm",
    "Exponential",
    "Gradient",
    "LBP2D",
    "LBP3D",
)
_RETIRED_FEATURES = {
    "shape": {"Compactness1", "Compactness2", "SphericalDisproportion"},
    "firstorder": {"StandardDeviation"},
    "glcm": {"Dissimilarity", "Homogeneity1", "Homogeneity2", "SumVariance"},
    "gldm": {"GrayLevelNonUniformityNormalized", "DependencePercentage"},
}
Interpolator = Literal[
    "sitkNearestNeighbor", "sitkLinear", "sitkBSpline", "sitkGaussian", "sitkLabelGaussian",
    "sitkHammingWindowedSinc", "sitkCosineWindowedSinc", "sitkWelchWindowedSinc", "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
]  # fmt: skip


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RadiomicsSettings(_Section):
    """The `setting` section. Without a `label`, the region is every nonzero label."""

    label: PositiveInt | None = None
    minimumROIDimensions: int = Field(default=2, ge=1, le=3)
    minimumROISize: PositiveInt | None = None
    normalize: bool = False
    normalizeScale: PositiveFloat = 1
    removeOutliers: PositiveFloat | None = None
    resampledPixelSpacing: Annotated[list[NonNegativeFloat], Field(min_length=3, max_length=3)] | None = None
    interpolator: Interpolator | Annotated[int, Field(ge=1, le=10)] | None = "sitkBSpline"
    padDistance: NonNegativeInt = 5
    resegmentRange: Annotated[list[float], Field(min_length=1, max_length=2)] | None = None
    resegmentMode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegmentShape: bool = False
    binWidth: PositiveFloat = 25
    binCount: Annotated[int, Field(ge=1, le=4096)] | None = None
    distances: list[Annotated[int, Field(ge=1, le=4)]] = Field(default=[1], min_length=1)
    force2D: bool = False
    force2Ddimension: int = Field(default=0, ge=0, le=2)
    weightingNorm: Literal["manhattan", "euclidean", "infinity", "no_weighting"] | None = None
    symmetricalGLCM: bool = True
    voxelArrayShift: int = 0
    gldm_a: NonNegativeInt = 0

    # These change no value here: a mask is always placed by its position in the patient.
    additionalInfo: bool = True
    correctMask: bool = False
    geometryTolerance: PositiveFloat | None = None
    label_channel: Literal[0] = 0
    preCrop: bool = False

    # These belong to the filters, so pyradiomics checks them.
    sigma: Any = None
    start_level: Any = None
    level: Any = None
    wavelet: Any = None
    gradientUseSpacing: Any = None
    lbp2DRadius: Any = None
    lbp2DSamples: Any = None
    lbp2DMethod: Any = None
    lbp3DLevels: Any = None
    lbp3DIcosphereRadius: Any = None
    lbp3DIcosphereSubdivision: Any = None

    @property
    def slice_axis(self) -> int | None:
        """The axis that texture does not cross. pyradiomics counts axes from k down to i."""
        return 2 - self.force2Ddimension if self.force2D else None

    def step_length(self, step_mm: np.ndarray) -> float:
        """The length of a step under the weighting norm, or 0 for equal weights."""
        order = _NORM_ORDERS.get(self.weightingNorm or "")
        return float(np.linalg.norm(step_mm, order)) if order else 0.0


class Parameters(_Section):
    """A whole parameter file. An empty section means the defaults, and an empty class all of its features."""

    setting: RadiomicsSettings = RadiomicsSettings()
    imageType: dict[str, RadiomicsSettings | None] = {}
    featureClass: dict[str, list[str] | None] = {}
    voxelSetting: dict[str, Any] = {}

    @model_validator(mode="after")
    def _check_names(self) -> "Parameters":
        for image in set(self.imageType) - {"Original", *_FILTERS}:
            raise ValueError(f"imageType {image} is none of Original, {', '.join(_FILTERS)}")
        for kind in set(self.featureClass) - {"shape2D", *FEATURES}:
            raise ValueError(f"featureClass {kind} is none of {', '.join(FEATURES)}, shape2D")
        for kind, standard in FEATURES.items():
            known = {*standard, *_RETIRED_FEATURES.get(kind, ())}
            for name in set(self.featureClass.get(kind) or ()) - known:
                raise ValueError(f"featureClass {kind} has no feature {name}")
        return self

    @property
    def features(self) -> dict[str, list[str]]:
        """The features asked for, by class. Shape comes first."""
        asked = self.featureClass or dict.fromkeys(FEATURES)
        kinds = sorted(asked, key=lambda kind: kind != "shape")
        return {kind: asked[kind] or FEATURES.get(kind, []) for kind in kinds}

    @property
    def columns(self) -> list[str]:
        return [column_name(kind, name) for kind, names in self.features.items() for name in names]

    @property
    def texture_settings(self) -> RadiomicsSettings:
        """`setting`, with what the `Original` image type overrides."""
        overrides = self.imageType.get("Original") or RadiomicsSettings()
        return self.setting.model_copy(update=overrides.model_dump(exclude_unset=True))

    @property
    def left_to_pyradiomics(self) -> list[str]:
        """What the file asks for beyond the standard features."""
        beyond = [f"{image} images" for image in self.imageType if image != "Original"]
        beyond += ["shape2D"] * ("shape2D" in self.featureClass)
        beyond += ["an asymmetric GLCM"] * (not self.texture_settings.symmetricalGLCM)
        return beyond + [
            name for kind, names in self.features.items() for name in names if name not in FEATURES[kind]
        ]

    def with_settings(self, **changes: Any) -> "Parameters":
        return self.model_copy(update={"setting": self.setting.model_copy(update=changes)})
