"""A classifier's figures, each with a 95% interval from resampling whole patients."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from brainrl.evaluate.intervals import proportion

_RESAMPLES = 1000
_MOST_WEIGHTS = 2_000_000
_PAIR_ROWS = 512


class Scorer:
    """Scores probabilities [repeat, row, class] of the same rows. A figure is the mean over the repeats.

    Every method meets the same resamples, so the intervals of their differences are paired. Patients are
    resampled within their class, which keeps every class present however rare it is.
    """

    def __init__(
        self,
        classes: np.ndarray,
        patients: np.ndarray,
        days: np.ndarray | None = None,
        died: np.ndarray | None = None,
    ) -> None:
        self.classes, self.patients, self.days, self.died = classes, patients, days, died

    @cached_property
    def weights(self) -> np.ndarray:
        """How often each row is drawn, as [resample, row]. The first line is the sample itself."""
        _, first_rows, patient_of_row = np.unique(self.patients, return_index=True, return_inverse=True)
        resamples = min(_RESAMPLES, _MOST_WEIGHTS // len(self.classes))
        drawn, rng = np.ones((resamples + 1, len(first_rows))), np.random.default_rng(0)
        for one in np.unique(self.classes[first_rows]):
            members = np.flatnonzero(self.classes[first_rows] == one)
            drawn[1:, members] = rng.multinomial(
                len(members), np.full(len(members), 1 / len(members)), resamples
            )
        return drawn[:, patient_of_row]

    def resampled(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        """Each figure for each line of `weights`."""
        repeats = [self._figures(one) for one in probabilities]
        return {name: np.mean([one[name] for one in repeats], axis=0) for name in repeats[0]}

    def summary(
        self, probabilities: np.ndarray, names: Sequence[str], figures: dict[str, np.ndarray] | None = None
    ) -> dict[str, Any]:
        """Precision, recall, F1 and AUC are means over classes. The confusion is the first repeat's."""
        figures = figures or self.resampled(probabilities)
        confusion = np.zeros((len(names), len(names)), int)
        np.add.at(confusion, (self.classes, probabilities[0].argmax(axis=1)), 1)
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
            return interval(resampled)
        rarest = min(len(np.unique(self.patients[self.classes == one])) for one in np.unique(self.classes))
        return proportion(np.ones(rarest))["ci95"] or [0.0, 1.0]

    def _figures(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        weights, count = self.weights, probabilities.shape[1]
        truth, answers = np.eye(count)[self.classes], np.eye(count)[probabilities.argmax(axis=1)]
        hits, actual, claimed = weights @ (truth * answers), weights @ truth, weights @ answers
        recall, total = _ratio(hits, actual).mean(axis=1), weights.sum(axis=1)
        # With two classes, the usual Brier score counts one of the two equal errors.
        squared_errors = np.square(probabilities - truth).sum(axis=1) / (2 if count == 2 else 1)
        figures = {
            "accuracy": hits.sum(axis=1) / total,
            "balanced_accuracy": recall,
            "precision": _ratio(hits, claimed).mean(axis=1),
            "recall": recall,
            "f1": _ratio(2 * hits, actual + claimed).mean(axis=1),
            "auc": np.mean(
                [self._auc(probabilities[:, one], self.classes == one) for one in scored_classes(count)],
                axis=0,
            ),
            "brier": weights @ squared_errors / total,
        }
        if self.days is not None:
            figures["concordance_index"] = self.concordance(-probabilities @ np.arange(count))
        return figures

    def _auc(self, scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
        order = np.argsort(scores[~positive])
        negatives = scores[~positive][order]
        below = np.pad(self.weights[:, ~positive][:, order].cumsum(axis=1), [(0, 0), (1, 0)])
        beaten = (
            sum(below[:, np.searchsorted(negatives, scores[positive], side)] for side in ("left", "right"))
            / 2
        )
        weights = self.weights[:, positive]
        return _ratio((weights * beaten).sum(axis=1), weights.sum(axis=1) * below[:, -1], 0.5)


def scored_classes(count: int) -> range:
    """The classes that are each ranked against the rest. Of two, the second says it all."""
    return range(count == 2, count)


def interval(resampled: np.ndarray) -> list[float]:
    return list(np.percentile(resampled[1:], [2.5, 97.5]).round(4).tolist())


def _ratio(above: np.ndarray, below: np.ndarray, undefined: float = 0.0) -> np.ndarray:
    return np.where(below > 0, above / np.maximum(below, 1e-300), undefined)
