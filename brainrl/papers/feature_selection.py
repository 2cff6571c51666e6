"""GlioSurvQNet's feature selection: optimizers vote, and SHAP values trim. Give it training patients only."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from brainrl.papers.swarms import OPTIMIZERS, Fitness, Population
from brainrl.presets import Settings
from brainrl.progress import Progress, Update, silent

_TOLERANCE = 0.02
_MOST_ITERATIONS = 400


class SelectionSettings(Settings):
    """Each optimizer runs `runs` times. With none, every feature is kept."""

    optimizers: tuple[Literal["hho", "mgto", "zoa", "ga", "pso", "abc"], ...] = ()
    runs: PositiveInt = 3
    members: int = Field(default=20, ge=4)
    rounds: PositiveInt = 50
    folds: int = Field(default=5, ge=2)
    svm_c: PositiveFloat = 0.02
    shap_share: float = Field(default=0.9, gt=0, le=1)


@dataclass(frozen=True, eq=False)
class Selection:
    """Boolean masks over the features. `convergence` is each optimizer's mean best error after each round."""

    by_optimizer: dict[str, np.ndarray]
    voted: np.ndarray
    kept: np.ndarray
    convergence: dict[str, np.ndarray]

    def to_json(self) -> dict[str, Any]:
        """How many features each step left, and how the optimizers converged."""
        masks = {**self.by_optimizer, "vote": self.voted, "shap": self.kept}
        return {
            "features": {"all": len(self.kept)} | {name: int(mask.sum()) for name, mask in masks.items()},
            "convergence": {name: errors.round(5).tolist() for name, errors in self.convergence.items()},
        }


def select_features(
    features: np.ndarray,
    classes: np.ndarray,
    row_weights: np.ndarray,
    folds: np.ndarray,
    settings: SelectionSettings,
    seed: int = 0,
    progress: Progress = silent,
) -> Selection:
    """`features` are standardized. An optimizer backs what half of its runs chose, and a majority decides."""
    fitness = SubsetFitness(features, classes, row_weights, folds, settings.svm_c)
    by_optimizer: dict[str, np.ndarray] = {}
    convergence: dict[str, np.ndarray] = {}
    for name in settings.optimizers:
        streams = [np.random.default_rng([seed, run, *name.encode()]) for run in range(settings.runs)]
        runs = [search(name, fitness, features.shape[1], settings, rng, progress) for rng in streams]
        by_optimizer[name] = np.mean([subset for subset, _ in runs], axis=0) >= 0.5
        convergence[name] = np.mean([errors for _, errors in runs], axis=0)
    support = np.sum(list(by_optimizer.values()), axis=0)
    voted = support >= min(len(by_optimizer) // 2 + 1, support.max())
    svm = BatchedSVM(features, classes, row_weights, np.ones((len(classes), 1)), settings.svm_c)
    # A linear model's SHAP values are its weights times the distances from the mean.
    weights = np.abs(svm.solve(voted[None])[:-1, :, 0, 0]).mean(axis=1)
    importance = np.abs(features - features.mean(axis=0)).mean(axis=0) * weights
    return Selection(by_optimizer, voted, voted & leading_share(importance, settings.shap_share), convergence)


def search(
    optimizer: str,
    fitness: Fitness,
    features: int,
    settings: SelectionSettings,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> tuple[np.ndarray, list[float]]:
    """One run's best subset, and its best error after each round."""
    population = Population(fitness, settings.members, features, rng)
    errors = []
    for done in range(1, settings.rounds + 1):
        OPTIMIZERS[optimizer](population, done / settings.rounds)
        errors.append(population.best_error)
        progress(Update("selection", done, settings.rounds))
    return population.best > 0, errors


def leading_share(importance: np.ndarray, share: float) -> np.ndarray:
    """The fewest features that together make up `share` of the importance."""
    order = np.argsort(-importance, kind="stable")
    needed = np.searchsorted(np.cumsum(importance[order]), share * importance.sum()) + 1
    return np.isin(np.arange(len(importance)), order[:needed])


class BatchedSVM:
    """scikit-learn's `LinearSVC` (squared hinge, one class against the rest) on subsets of one table.

    Every problem is a column of one matrix of weights, so an accelerated gradient step for all of them is
    two matrix products. `training` is [row, fold]: which rows each fold learns from.
    """

    def __init__(
        self,
        features: np.ndarray,
        classes: np.ndarray,
        row_weights: np.ndarray,
        training: np.ndarray,
        c: float,
    ) -> None:
        count = int(classes.max()) + 1
        self.features = np.column_stack([features, np.ones(len(features))]).astype(np.float32)
        signs = np.where(classes[:, None] == np.arange(count), 1, -1).astype(np.float32)
        self.signs = signs[:, 1:] if count == 2 else signs
        self.costs = (2 * c * row_weights[:, None] * training).astype(np.float32)
        self.curvature = 2 * c * (self.features.T * row_weights.astype(np.float32)) @ self.features

    def solve(self, subsets: np.ndarray) -> np.ndarray:
        """Weights [feature and then bias, class, fold, subset] for boolean `subsets` [subset, feature]."""
        rows, width = self.features.shape
        shape = (self.signs.shape[1], self.costs.shape[1], len(subsets))
        kept = np.column_stack([subsets, np.ones(len(subsets))]).T.astype(np.float32)
        lipschitz = 1 + self._largest_curvature(kept)
        momentum = (np.sqrt(lipschitz) - 1) / (np.sqrt(lipschitz) + 1)

        def spread(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, (len(values), *shape)).copy().reshape(len(values), -1)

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
        self, features: np.ndarray, classes: np.ndarray, row_weights: np.ndarray, folds: np.ndarray, c: float
    ) -> None:
        self.classes, self.row_weights, self.folds = classes, row_weights, folds
        self.svm = BatchedSVM(features, classes, row_weights, folds[:, None] != np.arange(folds.max() + 1), c)
        self.known = {bytes(features.shape[1]): 1.0}

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        keys = [subset.tobytes() for subset in subsets]
        new = {key: subset for key, subset in zip(keys, subsets, strict=True) if key not in self.known}
        if new:
            answers = self.svm.predict(self.svm.solve(np.array(list(new.values()))))
            wrong = answers[np.arange(len(self.classes)), self.folds] != self.classes[:, None]
            self.known.update(zip(new, np.average(wrong, axis=0, weights=self.row_weights), strict=True))
        return np.array([self.known[key] for key in keys])
