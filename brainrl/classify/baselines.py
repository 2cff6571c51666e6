"""The classical methods that the agents and the dementia networks are compared with."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from brainrl.classify.cohort import Cohort
from brainrl.classify.committee import calibrated, fit_calibration
from brainrl.classify.model import AgeModel


def not_installed() -> list[str]:
    return [name for name in ("lightgbm", "xgboost") if find_spec(name) is None]


def baseline_probabilities(
    training: np.ndarray, classes: np.ndarray, class_weights: np.ndarray, test: np.ndarray, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each classifier weighs the classes as the agents do."""
    for name, classifier in _classifiers(seed).items():
        weighted = has_fit_parameter(classifier, "sample_weight")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            classifier.fit(training, classes, **{"sample_weight": class_weights[classes]} if weighted else {})
            if isinstance(classifier, LinearSVC):
                calibration = fit_calibration(_margins(classifier, training), classes, class_weights)
                probabilities = calibrated(_margins(classifier, test), calibration)
            else:
                probabilities = classifier.predict_proba(test)
        yield name, probabilities


def fit_age_model(cohort: Cohort, balanced: bool) -> AgeModel | None:
    """Logistic regression on age. None unless every class has someone of known age."""
    known, count = cohort.take(~np.isnan(cohort.ages)), len(cohort.class_names)
    if len(set(known.classes)) < count:
        return None
    median, decade = float(np.median(known.ages)), 10
    regression = LogisticRegression(class_weight="balanced" if balanced else None)
    regression.fit((known.ages[:, None] - median) / decade, known.classes)
    lines = np.column_stack([regression.intercept_, regression.coef_[:, 0] / decade])
    return AgeModel(median, np.vstack([np.zeros((count - len(lines), 2)), lines]))


def regression_probabilities(training: np.ndarray, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    # The more features, the smaller each, so that their sum stays as free as a single one.
    shrink = FunctionTransformer(partial(np.multiply, min(1, 2 / training.shape[1]) ** 0.5))
    model = make_pipeline(StandardScaler(), shrink, LogisticRegression(class_weight="balanced"))
    return model.fit(training, classes).predict_proba(test)


def _classifiers(seed: int) -> dict[str, Any]:
    classifiers = {
        "logistic_regression": LogisticRegression(max_iter=1000),
        "linear_svm": LinearSVC(C=0.02, random_state=seed),
        "random_forest": RandomForestClassifier(min_samples_leaf=3, random_state=seed),
        "gradient_boosting": GradientBoostingClassifier(max_features="sqrt", random_state=seed),
        "mlp": MLPClassifier((32,), alpha=1.0, learning_rate_init=0.01, max_iter=100, random_state=seed),
    }
    if "lightgbm" not in not_installed():
        from lightgbm import LGBMClassifier

        classifiers["lightgbm"] = LGBMClassifier(
            colsample_bytree=0.3, verbose=-1, n_jobs=1, random_state=seed
        )
    if "xgboost" not in not_installed():
        from xgboost import XGBClassifier

        classifiers["xgboost"] = XGBClassifier(max_depth=3, colsample_bytree=0.3, n_jobs=1, random_state=seed)
    return classifiers


def _margins(svm: LinearSVC, features: np.ndarray) -> np.ndarray:
    margins = svm.decision_function(features)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else np.asarray(margins)
