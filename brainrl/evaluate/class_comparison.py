"""A classifier's figures and every other method's beside them, as `metrics.json` holds them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

from brainrl.classify.cohort import Cohort
from brainrl.classify.cross_validation import OWN, Method, OutOfFold
from brainrl.evaluate.class_scores import Scorer, scored_classes
from brainrl.evaluate.intervals import interval
from brainrl.results import RESULT_FORMAT

COMPARED = ("balanced_accuracy", "auc", "concordance_index")


@dataclass(frozen=True, eq=False)
class ClassEvaluation:
    """`probabilities` are [repeat, row, class]. `details` are further columns for `predictions.csv`."""

    cohort: Cohort
    probabilities: dict[Method, np.ndarray]
    metrics: dict[str, Any]
    details: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, cohort: Cohort, probabilities: dict[Method, np.ndarray], protocol: str, **about: Any
    ) -> "ClassEvaluation":
        """The own method's figures go under `protocol`."""
        scorer = Scorer(cohort, cohort.patients)
        metrics = {
            "format": RESULT_FORMAT,
            "task": cohort.task,
            **about,
            "patients": cohort.patient_counts,
            protocol: scorer.summary(probabilities[OWN]),
            **_compared(scorer, probabilities),
            "warnings": list(cohort.warnings),
        }
        return cls(cohort, probabilities, metrics)

    @classmethod
    def of_folds(cls, cohort: Cohort, found: OutOfFold, **about: Any) -> "ClassEvaluation":
        evaluation = cls.of(cohort, found.probabilities, "cross_validation", **about)
        evaluation.metrics["cross_validation"].update(
            folds=int(found.folds.max()) + 1, repeats=len(found.folds)
        )
        evaluation.details["fold"] = (found.folds[0] + 1).tolist()
        return evaluation

    @property
    def predictions(self) -> dict[str, list[Any]]:
        names, first = list(self.cohort.class_names), self.probabilities[OWN][0]
        return {
            "case": self.cohort.cases.tolist(),
            "prediction": [names[one] for one in first.argmax(axis=1)],
            **{f"p_{name}": column for name, column in zip(names, first.T.tolist(), strict=True)},
            "truth": [names[one] for one in self.cohort.classes],
            **self.details,
        }


def _compared(scorer: Scorer, methods: dict[Method, np.ndarray]) -> dict[str, dict[str, Any]]:
    """By section and name: a method's figures, how far the own one is ahead of it, and the paired tests."""
    own, names = scorer.resampled(methods[OWN]), scorer.names
    # The tests assume independent patients, so they read one row of each, in the first repeat.
    rows = np.unique(scorer.patients, return_index=True)[1]
    classes = scorer.classes[rows]
    sections: dict[str, dict[str, Any]] = {}
    for (section, name), probabilities in methods.items():
        # Age alone has no answer where an age is missing.
        if (section, name) == OWN or np.isnan(probabilities).any():
            continue
        theirs = scorer.resampled(probabilities)
        leads = {figure: own[figure] - theirs[figure] for figure in COMPARED if figure in own}
        first, second = methods[OWN][0, rows], probabilities[0, rows]
        sections.setdefault(section, {})[name] = scorer.summary(probabilities, theirs) | {
            "agent_lead": {
                figure: {"value": round(float(lead[0]), 4), "ci95": interval(lead[1:])}
                for figure, lead in leads.items()
            },
            "mcnemar_p": mcnemar(first.argmax(axis=1) == classes, second.argmax(axis=1) == classes),
            "delong_p": {
                names[one]: delong(classes == one, first[:, one], second[:, one])
                for one in scored_classes(len(names))
            },
        }
    return sections


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact two-sided p-value for equal accuracy. Only patients on whom the two disagree count."""
    wins = first_right[first_right != second_right]
    return float(stats.binomtest(int(wins.sum()), len(wins)).pvalue) if len(wins) else 1.0


def delong(positive: np.ndarray, first: np.ndarray, second: np.ndarray) -> float | None:
    """The two-sided p-value for equal AUC (DeLong 1988), or None without two patients on each side."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return None
    variance, differences = 0.0, []
    for side in (positive, ~positive):
        differences.append(_placements(first, side) - _placements(second, side))
        variance += differences[-1].var(ddof=1) / side.sum()
    gap = abs(differences[0].mean())
    return math.erfc(gap / math.sqrt(2 * variance)) if variance > 0 else float(gap == 0)


def _placements(scores: np.ndarray, side: np.ndarray) -> np.ndarray:
    """For each patient of `side`, the share of the other side that scores lower. A tie counts half."""
    return np.asarray((stats.rankdata(scores)[side] - stats.rankdata(scores[side])) / (~side).sum())
