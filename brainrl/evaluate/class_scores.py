"""A classifier's figures, each with a 95% interval from resampling whole patients."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from brainrl.classify.outcomes import Outcomes
from brainrl.evaluate.intervals import interval, patient_weights, proportion

_RESAMPLES = 1000
_MOST_WEIGHTS = 2_000_000
_PAIR_ROWS = 512


class Scorer:
    """Scores probabilities [repeat, row, class] of the same rows. A figure is the mean over the repeats.

    Every method meets the same resamples, so the intervals of their differences are paired.
    """

    def __init__(self, outcomes: Outcomes, patients: np.ndarray) -> None:
        self.classes, self.days, self.died = outcomes.classes, outcomes.days, outcomes.died
        self.names, self.patients = list(outcomes.class_names), patients
        self.weights = patient_weights(
            patients, self.classes, min(_RESAMPLES, _MOST_WEIGHTS // len(patients))
        )

    def resampled(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        """Each figure for each line of `weights`."""
        repeats = [self._figures(one) for one in probabilities]
        return {name: np.mean([one[name] for one in repeats], axis=0) for name in repeats[0]}

    def summary(
        self, probabilities: np.ndarray, figures: dict[str, np.ndarray] | None = None
    ) -> dict[str, Any]:
        """Precision, recall, F1 and AUC are means over classes. The confusion is the first repeat's."""
        figures, names = figures or self.resampled(probabilities), self.names
        confusion = confusion_matrix(self.classes, probabilities[0].argmax(axis=1), labels=range(len(names)))
        return {
            **{name: round(float(values[0]), 4) for name, values in figures.items()},
            "n": len(np.unique(self.patients)),
            "ci95": {name: self._interval(values) for name, values in figures.items()},
            "confusion": {
                true: dict(zip(names, row, strict=True))
                for true, row in zip(names, confusion.tolist(), strict=True)
            },
        }

    def concordance(self, risks: np.ndarray) -> np.ndarray:
        """Harrell's index: where one of two is known to have died first, how often the risks agree."""
        assert self.days is not None and self.died is not None
        agreeing, pairs = np.zeros((2, len(self.weights)))
        for rows in np.array_split(np.flatnonzero(self.died), len(risks) // _PAIR_ROWS + 1):
            days = self.days[rows, None]
            first = (days < self.days) | ((days == self.days) & ~self.died)
            agreement = first * (np.sign(risks[rows, None] - risks) + 1) / 2
            agreeing += (self.weights[:, rows] @ agreement * self.weights).sum(axis=1)
            pairs += (self.weights[:, rows] @ first * self.weights).sum(axis=1)
        return _ratio(agreeing, pairs, 0.5)

    def _interval(self, resampled: np.ndarray) -> list[float]:
        """Every resample of a perfect score is perfect, so Wilson's bound for the rarest class stands in."""
        if resampled.min() < 1:
            return interval(resampled[1:])
        rarest = min(len(np.unique(self.patients[self.classes == one])) for one in np.unique(self.classes))
        return proportion(np.ones(rarest))["ci95"] or [0.0, 1.0]

    def _figures(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        weights, count = self.weights, probabilities.shape[1]
        truth, answers = np.eye(count)[self.classes], np.eye(count)[probabilities.argmax(axis=1)]
        hits, actual, claimed = weights @ (truth * answers), weights @ truth, weights @ answers
        recall, total = _ratio(hits, actual).mean(axis=1), weights.sum(axis=1)
        # With two classes, the usual Brier score counts one of the two equal errors.
        squared_errors = np.square(probabilities - truth).sum(axis=1) / (2 if count == 2 else 1)
        aucs = [self._auc(probabilities[:, one], self.classes == one) for one in scored_classes(count)]
        figures = {
            "accuracy": hits.sum(axis=1) / total,
            "balanced_accuracy": recall,
            "precision": _ratio(hits, claimed).mean(axis=1),
            "recall": recall,
            "f1": _ratio(2 * hits, actual + claimed).mean(axis=1),
            "auc": np.mean(aucs, axis=0),
            "brier": weights @ squared_errors / total,
        }
        if self.days is not None:
            figures["concordance_index"] = self.concordance(-probabilities @ np.arange(count))
        return figures

    def _auc(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        order = np.argsort(scores[~positive])
        negatives = scores[~positive][order]
        below = np.pad(self.weights[:, ~positive][:, order].cumsum(axis=1), [(0, 0), (1, 0)])
        left, right = (np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
        beaten = (below[:, left] + below[:, right]) / 2
        weights = self.weights[:, positive]
        return _ratio((weights * beaten).sum(axis=1), weights.sum(axis=1) * below[:, -1], 0.5)


def scored_classes(count: int) -> range:
    """The classes that are each ranked against the rest. Of two, the second says it all."""
    return range(count == 2, count)


def _ratio(above: np.ndarray, below: np.ndarray, undefined: float = 0.0) -> np.ndarray:
    return np.where(below > 0, above / np.maximum(below, 1e-300), undefined)
