"""The DuelContextAttn DQN as a scikit-learn classifier."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from brainrl.classify.committee import Committee, PatientQNetwork, fit_calibration, new_network, q_values_of
from brainrl.classify.cross_validation import balancing_weights, patient_folds
from brainrl.classify.environment import PatientEnvironment
from brainrl.classify.settings import ClassifierAgentSettings, LearnerSettings, Variant
from brainrl.progress import Progress, Update, silent
from brainrl.rl.dqn import DQNLearner
from brainrl.rl.training import Curve, run_training

STAGE = "training"
_DEFAULT = ClassifierAgentSettings()
_FEWEST_FOLDS = 5
_EMPHASIS = 3
# A pass over a small cohort is only an update or two, which would leave the network untrained.
_FEWEST_UPDATES_PER_PASS = 3


@dataclass(eq=False, repr=False)
class DQNClassifier(ClassifierMixin, BaseEstimator):
    """Agents that read one patient per step, name a class, and are paid +1 or -1. Standardize the features.

    Each of the `members` trains without one fold of the patients, five folds at least. Their Q-values on
    those patients calibrate the probabilities, and their mean Q-values answer.

    :param variant: `duel_context_attn`, or one of the five simpler networks of its ablation
    :param hidden: units in each hidden layer
    :param bottleneck: reduce the features to so many linear scores first
    :param passes: how often an agent reads through its patients
    :param noise: noise on each feature during training, in units of sqrt(features / patients)
    :param emphasized: columns that are known to matter: they get no noise, and are learned faster
    :param balanced: weigh rewards, and calibrate, as if all classes were equally common
    :param learner: settings of the shared Q-learner
    """

    variant: Variant = _DEFAULT.variant
    hidden: int = _DEFAULT.hidden
    bottleneck: int | None = _DEFAULT.bottleneck
    passes: int = _DEFAULT.passes
    members: int = _DEFAULT.members
    noise: float = _DEFAULT.noise
    emphasized: tuple[int, ...] = ()
    balanced: bool = _DEFAULT.balanced
    learner: LearnerSettings | None = None
    random_state: int | None = 0

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, progress: Progress = silent
    ) -> "DQNClassifier":
        """`groups` tells which rows are of one patient. `progress` gets the first agent's learning curves."""
        features, labels = validate_data(self, X, y)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the labels hold one class only")
        given = {name: getattr(self, name) for name in ClassifierAgentSettings.model_fields}
        settings = ClassifierAgentSettings(**given | {"learner": self.learner or _DEFAULT.learner})
        seed = int(check_random_state(self.random_state).randint(2**30))
        patients = np.arange(len(classes)) if groups is None else np.asarray(groups)
        folds = patient_folds(classes, patients, max(self.members, _FEWEST_FOLDS), seed)

        def without_curves(update: Update) -> None:
            progress(replace(update, stage="further agents", metrics={}))

        networks, q_values = [], np.zeros((len(classes), len(self.classes_)))
        for member in range(self.members):
            unseen = folds == member
            report = without_curves if member else progress
            network, curve = self._train(features, classes, unseen, settings, seed + member, report)
            networks.append(network.double())
            q_values[unseen] = q_values_of(network, features[unseen])
            if member == 0:
                self.curve_ = curve
        unseen = folds < self.members
        weights = balancing_weights(classes[unseen], len(self.classes_), self.balanced)
        self.committee_ = Committee(networks, fit_calibration(q_values[unseen], classes[unseen], weights))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.committee_.probabilities(validate_data(self, X, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _train(
        self,
        features: np.ndarray,
        classes: np.ndarray,
        unseen: np.ndarray,
        settings: ClassifierAgentSettings,
        seed: int,
        progress: Progress,
    ) -> tuple[PatientQNetwork, Curve]:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(~unseen))
        noise = np.full(features.shape[1], settings.noise * math.sqrt(features.shape[1] / len(rows)))
        gains = np.ones(features.shape[1])
        noise[list(self.emphasized)], gains[list(self.emphasized)] = 0, _EMPHASIS
        features = features * gains
        length = max(math.ceil(len(rows) / settings.learner.episodes), _FEWEST_UPDATES_PER_PASS)
        steps = settings.passes * length
        weights = balancing_weights(classes[rows], len(self.classes_), self.balanced)
        environment = PatientEnvironment(features[rows], classes[rows], weights, noise, length)
        network = new_network(features.shape[1], len(self.classes_), settings, seed)
        decay = -math.log(settings.learner.epsilon_factor) * steps
        is_double = self.variant not in ("dqn", "dueling")
        learner = settings.learner.model_copy(update={"double": is_double, "epsilon_decay": decay})

        def validate() -> dict[str, float]:
            right = q_values_of(network, features).argmax(axis=1) == classes
            parts = {"training_accuracy": ~unseen, "validation_accuracy": unseen}
            return {name: float(right[part].mean()) for name, part in parts.items() if part.any()}

        trainer = DQNLearner(environment, network, learner)
        curve = run_training(trainer, steps, stage=STAGE, seed=seed, validate=validate, progress=progress)
        network.absorb(gains)
        return network, curve
