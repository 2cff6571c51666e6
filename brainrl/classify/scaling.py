"""Normal scores: each feature by its rank among the training patients."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

_SCORES = np.linspace(-2.5, 2.5, 21)
_SHARES = [NormalDist().cdf(score) for score in _SCORES]
_FEWEST_GAPS = 3
# Where the middle 90% of a normal distribution ends: the knots that set a feature's spread.
_LOW, _HIGH = 3, 17


@dataclass(frozen=True, eq=False)
class NormalScores:
    """Radiomics features span many orders of magnitude and have long tails, which ranks tame.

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
