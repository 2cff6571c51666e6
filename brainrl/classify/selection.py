"""Feature selection: optimizers vote, and SHAP values trim the result. Give it training patients only."""

from dataclasses import dataclass

import numpy as np

from brainrl.classify.folds import patient_folds
from brainrl.classify.settings import SelectionSettings
from brainrl.classify.svm import BatchedSVM, SubsetFitness
from brainrl.papers.swarms import OPTIMIZERS, Fitness, Population
from brainrl.progress import Progress, Update, silent


@dataclass(frozen=True, eq=False)
class Selection:
    """Boolean masks over the features. `convergence` is each optimizer's mean best error after each round."""

    by_optimizer: dict[str, np.ndarray]
    voted: np.ndarray
    kept: np.ndarray
    convergence: dict[str, np.ndarray]


def select_features(
    features: np.ndarray,
    classes: np.ndarray,
    patients: np.ndarray,
    settings: SelectionSettings,
    *,
    balanced: bool = True,
    seed: int = 0,
    progress: Progress = silent,
) -> Selection:
    """`features` are standardized. An optimizer backs what half of its runs chose, and a majority decides."""
    folds = patient_folds(classes, patients, settings.folds, seed)
    fitness = SubsetFitness(features, classes, folds, settings.svm_c, balanced)
    by_optimizer: dict[str, np.ndarray] = {}
    convergence: dict[str, np.ndarray] = {}
    for name in settings.optimizers:
        streams = [np.random.default_rng([seed, run, *name.encode()]) for run in range(settings.runs)]
        runs = [search(name, fitness, features.shape[1], settings, rng, progress) for rng in streams]
        by_optimizer[name] = np.mean([subset for subset, _ in runs], axis=0) >= 0.5
        convergence[name] = np.mean([errors for _, errors in runs], axis=0)
    support = np.sum(list(by_optimizer.values()), axis=0)
    voted = support >= min(len(by_optimizer) // 2 + 1, support.max())
    svm = BatchedSVM(features, classes, np.ones((len(classes), 1)), settings.svm_c, balanced)
    importance = linear_shap_importance(features, svm.solve(voted[None])[:-1, :, 0, 0])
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


def linear_shap_importance(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mean absolute SHAP values. A linear model's are weight times distance from the mean."""
    return np.asarray(np.abs(features - features.mean(axis=0)).mean(axis=0) * np.abs(weights).mean(axis=1))


def leading_share(importance: np.ndarray, share: float) -> np.ndarray:
    """The fewest features that together make up `share` of the importance."""
    order = np.argsort(-importance, kind="stable")
    needed = np.searchsorted(np.cumsum(importance[order]), share * importance.sum()) + 1
    return np.isin(np.arange(len(importance)), order[:needed])
