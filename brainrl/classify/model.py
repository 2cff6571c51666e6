"""A trained classifier: its scaling, probabilities, explanations, and the cases that it does not fit."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from brainrl.classify.cohort import AGE, Cohort
from brainrl.classify.committee import Committee, softmax
from brainrl.classify.results import Explanation

_SCORES = np.linspace(-2.5, 2.5, 21)
_SHARES = [NormalDist().cdf(score) for score in _SCORES]
_FEWEST_GAPS = 3
# Where the middle 90% of a normal distribution ends: the knots that set a feature's spread.
_LOW, _HIGH = 3, 17
_USUAL_SHARE = 0.99
_NOVELTY_MARGIN = 1.5
_LEAST_NOVELTY = 0.02
_AGE_EXCESS = 0.1
_MOST_MISSING = 0.4
_SHAP_EVALUATIONS = 4000
_SHAP_BATCH = 2000


@dataclass(frozen=True, eq=False)
class NormalScores:
    """Each feature by its rank in training: radiomics span many orders of magnitude and have long tails.

    `knots` is [quantile, feature]. A missing value scores 0, the median. A gap can itself be telling, as
    with no enhancing tumor, so each recurring pattern of gaps adds an output, read from one of `gap_columns`.
    """

    knots: np.ndarray
    gap_columns: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> "NormalScores":
        missing = np.isnan(features)
        complete = ~missing.any(axis=0)
        knots = np.zeros((len(_SCORES), features.shape[1]))
        knots[:, complete] = np.quantile(features[:, complete], _SHARES, axis=0) if complete.any() else 0
        for column in np.flatnonzero(~complete & ~missing.all(axis=0)):
            knots[:, column] = np.quantile(features[~missing[:, column], column], _SHARES)
        gaps = missing.sum(axis=0)
        recurring = np.flatnonzero((gaps >= _FEWEST_GAPS) & (gaps < len(features)))
        by_pattern = {missing[:, column].tobytes(): column for column in recurring[::-1]}
        return cls(knots, np.array(sorted(by_pattern.values()), np.int64))

    @property
    def sources(self) -> np.ndarray:
        """The feature behind each output."""
        return np.append(np.arange(self.knots.shape[1]), self.gap_columns)

    def transform(self, features: np.ndarray) -> np.ndarray:
        scores = np.zeros(features.shape)
        for column, knots in enumerate(self.knots.T):
            # From both ends, so that tied knots share their mean score.
            values = features[:, column]
            scores[:, column] = np.interp(values, knots, _SCORES) - np.interp(-values, -knots[::-1], _SCORES)
        scores[:, self.knots[0] == self.knots[-1]] = 0
        return np.column_stack([np.nan_to_num(scores / 2), 2.0 * np.isnan(features[:, self.gap_columns])])

    def excess(self, features: np.ndarray) -> np.ndarray:
        """How far each value lies outside the training range, in spreads of the middle 90%."""
        outside = np.maximum(self.knots[0] - features, features - self.knots[-1]).clip(0)
        spread = self.knots[_HIGH] - self.knots[_LOW]
        return np.nan_to_num(outside / np.where(spread > 0, spread, np.inf))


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
