"""A trained classifier: its probabilities, its explanations, and whether a case is like its patients."""

from dataclasses import dataclass

import numpy as np

from brainrl.classify.cohort import AGE, Cohort
from brainrl.classify.committee import Committee, softmax
from brainrl.classify.results import Explanation
from brainrl.classify.scaling import NormalScores

_USUAL_SHARE = 0.99
_NOVELTY_MARGIN = 1.5
_LEAST_NOVELTY = 0.02
_AGE_EXCESS = 0.1
_MOST_MISSING = 0.4
_SHAP_EVALUATIONS = 4000
_SHAP_BATCH = 2000


@dataclass(frozen=True, eq=False)
class AgeModel:
    """Logistic regression on age. `lines` has each class's logit at `median` age, and its slope per year."""

    median: float
    lines: np.ndarray

    def probabilities(self, ages: np.ndarray) -> np.ndarray:
        return softmax(self.lines[:, 0] + np.outer(ages - self.median, self.lines[:, 1]))


@dataclass(frozen=True, eq=False)
class Model:
    """Methods take raw features as [case, feature], in the order of `names`. A missing one is NaN.

    `class_medians` is [class, normal score].
    """

    names: list[str]
    scaling: NormalScores
    committee: Committee
    class_medians: np.ndarray
    novelty_limit: float

    @classmethod
    def of(cls, training: Cohort, scaling: NormalScores, committee: Committee) -> "Model":
        scores, classes = scaling.transform(training.features), training.classes
        medians = np.array([np.median(scores[classes == one], axis=0) for one in np.unique(classes)])
        usual = float(np.quantile(_novelty(scaling, training.features), _USUAL_SHARE))
        # The fewer the patients, the further outside their range an ordinary new one falls.
        limit = max(_NOVELTY_MARGIN * usual, _LEAST_NOVELTY, 3 / len(classes))
        return cls(training.feature_names, scaling, committee, medians, limit)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return self.committee.probabilities(self.scaling.transform(features))

    def is_far(self, features: np.ndarray) -> np.ndarray:
        """Whether a case lies further outside the training range than its patients do, or lacks much more."""
        far = _novelty(self.scaling, features) > self.novelty_limit
        if not self.scaling.gap_columns.size:
            far |= np.isnan(features).mean(axis=1) > _MOST_MISSING
        if AGE in self.names:
            far |= self.scaling.excess(features)[:, self.names.index(AGE)] > _AGE_EXCESS
        return np.asarray(far)

    def furthest(self, case: np.ndarray) -> str:
        """The feature that is furthest outside the range or, if most are missing, one of those."""
        missing = np.isnan(case)
        distances = missing if missing.mean() > _MOST_MISSING else self.scaling.excess(case)
        return self.names[int(distances.argmax())]

    def explain(self, case: np.ndarray, target: int, target_name: str) -> Explanation:
        """Shapley values against the median patient of each class in turn."""
        own = self.scaling.transform(case[None])[0]
        values = np.mean([self._shapley(base, own, target) for base in self.class_medians], axis=0)
        order = np.argsort(-np.abs(values), kind="stable")
        base_value = float(self.committee.probabilities(self.class_medians)[:, target].mean())
        return Explanation(
            target_name, base_value, [self.names[i] for i in order], case[order], values[order]
        )

    def _shapley(self, base: np.ndarray, own: np.ndarray, target: int) -> np.ndarray:
        """From random orders of the features, and their reverses.

        Each order swaps the features in one at a time, so the values always add up to the whole change.
        """
        count, rng = len(self.names), np.random.default_rng(0)
        forward = np.array([rng.permutation(count) for _ in range(max(1, _SHAP_EVALUATIONS // (2 * count)))])
        turns = np.concatenate([forward, count - 1 - forward])
        values, per_batch = np.zeros(count), max(1, _SHAP_BATCH // count)
        for start in range(0, len(turns), per_batch):
            batch = turns[start : start + per_batch]
            swapped = batch[:, None, self.scaling.sources] < np.arange(count + 1)[:, None]
            path = self.committee.probabilities(np.where(swapped, own, base).reshape(-1, len(base)))
            gains = np.diff(path[:, target].reshape(len(batch), -1), axis=1)
            values += np.take_along_axis(gains, batch, axis=1).sum(axis=0)
        return values / len(turns)


def _novelty(scaling: NormalScores, features: np.ndarray) -> np.ndarray:
    return np.asarray(np.log1p(scaling.excess(features)).mean(axis=1))
