"""A dementia network's figures beside its baselines', as `metrics.json` holds them."""

from typing import Any

import numpy as np

from brainrl.classify.dementia.cohort import DementiaCohort
from brainrl.classify.dementia.cross_validation import NETWORK
from brainrl.classify.dementia.results import CLASSES, SCOPE, TASK
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.evaluate.class_comparison import compared
from brainrl.evaluate.class_scores import Scorer
from brainrl.results import RESULT_FORMAT


def cross_validation_metrics(
    cohort: DementiaCohort, answers: dict[str, np.ndarray], settings: DementiaSettings
) -> dict[str, Any]:
    notes = {"folds": settings.folds, "repeats": settings.repeats}
    return _metrics(cohort, answers, "cross_validation", notes)


def held_out_metrics(cohort: DementiaCohort, answers: dict[str, np.ndarray]) -> dict[str, Any]:
    return _metrics(cohort, answers, "held_out", {})


def _metrics(
    cohort: DementiaCohort, answers: dict[str, np.ndarray], protocol: str, notes: dict[str, int]
) -> dict[str, Any]:
    scorer = Scorer(cohort.classes, cohort.patients)
    others = {("baselines", name): one for name, one in answers.items() if name != NETWORK}
    return {
        "format": RESULT_FORMAT,
        "task": TASK,
        "scope": SCOPE,
        "method": NETWORK,
        "class_names": {name: name for name in CLASSES},
        "equal_priors": True,
        "patients": cohort.counts,
        protocol: scorer.summary(answers[NETWORK], CLASSES) | notes,
        **compared(scorer, answers[NETWORK], others, CLASSES),
        "warnings": cohort.warnings,
    }
