"""What the grade and survival jobs take and return. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from brainrl.imaging.geometry import Volume
from brainrl.results import Json, Result, rounded
from brainrl.storage.kinds import PREDICTIONS
from brainrl.storage.tables import TableSource as TableSource

CLASSES = {"grade": ("LGG", "HGG"), "survival": ("short", "medium", "long")}
OWN_MASK = "segmented by BrainRL"
"""Under `mask` in `inputs`. A page shows nothing else of those, since they are file names."""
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

    @classmethod
    def from_json(cls, content: Json) -> "Explanation":
        names, values, shap = ([one[key] for one in content["features"]] for key in ("name", "value", "shap"))
        return cls(content["class"], content["base_value"], names, np.array(values, float), np.array(shap))


class ClassEstimate(Result):
    """What the estimates of one study share. With no `prediction`, no probability is shown."""

    OWN_CELLS: ClassVar[tuple[str, ...]] = ()

    prediction: str | None
    reason: str | None
    accuracy: str
    probabilities: dict[str, float]
    class_names: dict[str, str]
    age_only: dict[str, float] | None

    @property
    def summary_row(self) -> dict[str, Any]:
        return {name: rounded(value, 4) for name, value in self.table_row.items()}

    @property
    def table_row(self) -> dict[str, Any]:
        shares = {f"p_{key}": share if self.prediction else None for key, share in self.probabilities.items()}
        by_age = {f"age_only_p_{key}": share for key, share in (self.age_only or {}).items()}
        own = {name: getattr(self, name) for name in self.OWN_CELLS}
        return {"prediction": self.prediction, **shares, **own, **by_age, "reason": self.reason}

    @property
    def lines(self) -> list[str]:
        by_age = [f"From age alone: {self.shares_text(self.age_only)}"] if self.age_only else []
        if self.prediction is None:
            return [f"No estimate: {self.reason}.", *by_age]
        shares = f"Probabilities: {self.shares_text(self.probabilities)}"
        return [f"Estimate: {self.class_names[self.prediction]}", shares, *by_age, self.accuracy]

    def shares_text(self, shares: dict[str, float]) -> str:
        return ", ".join(f"{self.class_names[key]} {share:.2f}" for key, share in shares.items())


@dataclass(frozen=True, eq=False)
class Prediction(ClassEstimate):
    """One case's class. Every dict of probabilities is keyed by `CLASSES[task]`.

    `class_names` says what each class was in the model's training data, such as `grade 4` for `HGG`: show
    those. `probabilities` take the classes as equally likely beforehand, and `prediction` is the largest;
    `cohort_probabilities` take them as common as in the training data. `age_only` is survival from age
    alone. `accuracy` is one sentence on how well the model did when measured. `features` are the measured
    values that the model read, NaN where missing. `mask` is our own segmentation, if none was given.

    Where the model cannot be trusted, `prediction` is None and `reason` says why. The probabilities and the
    explanation are then the model's raw output: show neither.
    """

    NOT_PLAIN = ("explanation", "features", "mask")
    OWN_CELLS = ("prediction_name", "far_from_training")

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

    @property
    def kind(self) -> str:
        return self.task

    @property
    def prediction_name(self) -> str | None:
        return self.prediction and self.class_names[self.prediction]

    def to_json(self) -> dict[str, Any]:
        shap = self.explanation.to_json()
        return super().to_json() | {"prediction_name": self.prediction_name, "shap": shap}

    @classmethod
    def _read(cls, content: Json) -> dict[str, Any]:
        why = Explanation.from_json(content["shap"])
        features = dict(zip(why.features, why.feature_values.tolist(), strict=True))
        return {"explanation": why, "features": features}


@dataclass(frozen=True, eq=False)
class TablePrediction(Result):
    """Many cases' classes. `columns` is `predictions.csv`, and the other fields are as in `Prediction`.

    Its columns are `case`, `prediction`, `p_<class>`, `prediction_name`, `far_from_training`, `reason` and,
    for survival, `age_only_p_<class>`. A case with no estimate has an empty prediction, and a warning.
    """

    NOT_PLAIN = ("columns",)

    task: str
    columns: dict[str, list[Any]]
    class_names: dict[str, str]
    accuracy: str
    models: dict[str, Any]
    warnings: list[str] = field(default_factory=list)
    scope: str = SCOPE

    @property
    def kind(self) -> str:
        return PREDICTIONS

    @property
    def lines(self) -> list[str]:
        answers = self.columns["prediction"]
        counts = [f"{answers.count(key)} {name}" for key, name in self.class_names.items()]
        counts += [f"{answers.count('')} with no estimate"] * ("" in answers)
        return [f"{len(answers)} cases: {', '.join(counts)}", self.accuracy] if self.class_names else []

    @classmethod
    def _read(cls, content: Json) -> dict[str, Any]:
        return {"columns": {}}
