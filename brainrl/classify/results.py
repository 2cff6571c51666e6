"""What the grade and survival jobs take and return. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brainrl.imaging.geometry import Volume
from brainrl.results import RESULT_FORMAT
from brainrl.storage.tables import TableSource as TableSource

CLASSES = {"grade": ("LGG", "HGG"), "survival": ("short", "medium", "long")}
SCOPE = "For research only, not for diagnosis or prognosis. Assumes an untreated glioma in an adult."


@dataclass(frozen=True)
class Columns:
    """The names of a table's columns that are not features, where they differ from these fields' names."""

    case: str | None = None
    grade: str | None = None
    survival_days: str | None = None
    event: str | None = None
    age: str | None = None


@dataclass(frozen=True, eq=False)
class Explanation:
    """SHAP values of the probability of the class `target`, largest in size first.

    `base_value` is its mean over the median training patient of each class. Adding `shap_values` to it
    gives this case's. `feature_values` is NaN where a feature is missing.
    """

    target: str
    base_value: float
    features: list[str]
    feature_values: np.ndarray
    shap_values: np.ndarray

    def to_json(self) -> dict[str, Any]:
        rows = zip(self.features, self.feature_values, self.shap_values, strict=True)
        return {
            "class": self.target,
            "base_value": self.base_value,
            "features": [
                {"name": name, "value": float(value) if np.isfinite(value) else None, "shap": float(shap)}
                for name, value, shap in rows
            ],
        }


@dataclass(frozen=True, eq=False)
class Prediction:
    """One case's class. Every dict of probabilities is keyed by `CLASSES[task]`.

    `class_names` says what each class was in the model's training data, such as `grade 4` for `HGG`: show
    those. `probabilities` take the classes as equally likely beforehand, and `prediction` is the largest;
    `cohort_probabilities` take them as common as in the training data. `age_only` is survival from age
    alone. `accuracy` is one sentence on how well the model did when measured. `features` are the measured
    values that the model read, NaN where missing. `mask` is our own segmentation, if none was given.

    Where the model cannot be trusted, `prediction` is None and `reason` says why. The probabilities and the
    explanation are then the model's raw output: show neither.
    """

    task: str
    prediction: str | None
    probabilities: dict[str, float]
    cohort_probabilities: dict[str, float]
    class_names: dict[str, str]
    accuracy: str
    age_only: dict[str, float] | None
    far_from_training: bool
    features: dict[str, float]
    explanation: Explanation
    inputs: dict[str, Any]
    models: dict[str, Any]
    mask: Volume | None = None
    warnings: list[str] = field(default_factory=list)
    timings_s: dict[str, float] = field(default_factory=dict)
    scope: str = SCOPE
    reason: str | None = None

    def to_json(self) -> dict[str, Any]:
        plain = ("scope", "task", "inputs", "models", "prediction", "probabilities", "cohort_probabilities")
        more = ("reason", "class_names", "accuracy", "age_only", "far_from_training", "warnings")
        return {
            "format": RESULT_FORMAT,
            **{name: getattr(self, name) for name in (*plain, *more)},
            "prediction_name": self.prediction and self.class_names[self.prediction],
            "timings_s": {stage: round(seconds, 4) for stage, seconds in self.timings_s.items()},
            "shap": self.explanation.to_json(),
        }


@dataclass(frozen=True, eq=False)
class TablePrediction:
    """Many cases' classes. `columns` is `predictions.csv`, and the other fields are as in `Prediction`.

    Its columns are `case`, `prediction`, `p_<class>`, `prediction_name`, `far_from_training`, `reason` and,
    for survival, `age_only_p_<class>`. A case with no estimate has an empty prediction, and a warning.
    """

    task: str
    columns: dict[str, list[Any]]
    class_names: dict[str, str]
    accuracy: str
    models: dict[str, Any]
    warnings: list[str] = field(default_factory=list)
    scope: str = SCOPE

    def to_json(self) -> dict[str, Any]:
        plain = ("scope", "task", "models", "class_names", "accuracy", "warnings")
        return {"format": RESULT_FORMAT, **{name: getattr(self, name) for name in plain}}
