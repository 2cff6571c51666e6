"""Linear support vector machines, solved for many feature subsets and folds at once."""

import numpy as np

from brainrl.classify.folds import balancing_weights

_TOLERANCE = 0.02
_MOST_ITERATIONS = 400


class BatchedSVM:
    """scikit-learn's `LinearSVC` (squared hinge, one class against the rest) on subsets of one table.

    Every problem is a column of one matrix of weights, so an accelerated gradient step for all of them is
    two matrix products. `training` is [row, fold]: which rows each fold learns from.
    """

    def __init__(
        self, features: np.ndarray, classes: np.ndarray, training: np.ndarray, c: float, balanced: bool
    ) -> None:
        count = int(classes.max()) + 1
        self.features = np.column_stack([features, np.ones(len(features))]).astype(np.float32)
        signs = np.where(classes[:, None] == np.arange(count), 1, -1).astype(np.float32)
        self.signs = signs[:, 1:] if count == 2 else signs
        self.row_weights = balancing_weights(classes, count)[classes] if balanced else np.ones(len(classes))
        self.costs = (2 * c * self.row_weights[:, None] * training).astype(np.float32)
        self.curvature = 2 * c * (self.features.T * self.row_weights.astype(np.float32)) @ self.features

    def solve(self, subsets: np.ndarray) -> np.ndarray:
        """Weights [feature and then bias, class, fold, subset] for boolean `subsets` [subset, feature]."""
        rows, width = self.features.shape
        shape = (self.signs.shape[1], self.costs.shape[1], len(subsets))
        kept = np.column_stack([subsets, np.ones(len(subsets))]).T.astype(np.float32)
        lipschitz = 1 + self._largest_curvature(kept)
        momentum = (np.sqrt(lipschitz) - 1) / (np.sqrt(lipschitz) + 1)

        def spread(values: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(np.broadcast_to(values, (len(values), *shape))).reshape(
                len(values), -1
            )

        signs = spread(self.signs[:, :, None, None])
        pulls = signs * spread(self.costs[:, None, :, None])
        rates, momenta = spread((kept / lipschitz)[:, None, None]), spread(momentum[None, None, None])
        weights = ahead = np.zeros((width, signs.shape[1]), np.float32)
        slack = np.empty((rows, signs.shape[1]), np.float32)
        for _ in range(min(int(np.sqrt(lipschitz.max()) * -np.log(_TOLERANCE)) + 1, _MOST_ITERATIONS)):
            np.matmul(self.features, ahead, out=slack)
            slack *= signs
            np.subtract(1, slack, out=slack)
            slack *= slack > 0
            slack *= pulls
            stepped = ahead + rates * (self.features.T @ slack - ahead)
            weights, ahead = stepped, stepped + momenta * (stepped - weights)
        return weights.reshape(width, *shape)

    def predict(self, weights: np.ndarray) -> np.ndarray:
        """Every row's class, as [row, fold, subset]."""
        margins = np.tensordot(self.features, weights, axes=1)
        return (margins[:, 0] > 0).astype(int) if margins.shape[1] == 1 else margins.argmax(axis=1)

    def _largest_curvature(self, kept: np.ndarray) -> np.ndarray:
        """A bound on each subset's steepest curvature, by power iteration."""
        vectors = kept * np.random.default_rng(0).standard_normal((len(kept), 1), np.float32)
        for _ in range(12):
            vectors = kept * (self.curvature @ vectors)
            lengths = np.linalg.norm(vectors, axis=0)
            vectors /= lengths + 1e-30
        return np.asarray(1.1 * lengths)


class SubsetFitness:
    """One minus the cross-validated accuracy of a linear SVM, for a population of subsets."""

    def __init__(
        self, features: np.ndarray, classes: np.ndarray, folds: np.ndarray, c: float, balanced: bool
    ) -> None:
        self.classes, self.folds = classes, folds
        self.svm = BatchedSVM(features, classes, folds[:, None] != np.arange(folds.max() + 1), c, balanced)
        self.known = {bytes(features.shape[1]): 1.0}

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        keys = [subset.tobytes() for subset in subsets]
        new = {key: subset for key, subset in zip(keys, subsets, strict=True) if key not in self.known}
        if new:
            answers = self.svm.predict(self.svm.solve(np.array(list(new.values()))))
            wrong = answers[np.arange(len(self.classes)), self.folds] != self.classes[:, None]
            self.known.update(zip(new, np.average(wrong, axis=0, weights=self.svm.row_weights), strict=True))
        return np.array([self.known[key] for key in keys])
