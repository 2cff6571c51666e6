"""The six Q-networks of the grade and survival classifier, cross-validated anew for each seed."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from brainrl.classify.cohort import Cohort
from brainrl.classify.cross_validation import cross_validate
from brainrl.classify.pipeline import Samples
from brainrl.classify.settings import ClassifierSettings
from brainrl.evaluate.class_scores import Scorer
from brainrl.evaluate.compare.runs import ComparisonRun
from brainrl.evaluate.compare.summary import summarize
from brainrl.progress import Progress

SPLIT = "cross_validation"
PROTOCOL = (
    "Cross-validation by patient. Within a seed, every network gets the same folds, features and number "
    "of updates. Each seed draws other folds."
)
_FIGURES = ("balanced_accuracy", "auc", "concordance_index")
_ABOUT = {
    "duel_context_attn": "The paper's: attention, and a learned weight of the state's value",
    "dueling_double_attn": "Dueling double DQN with attention",
    "dueling_double": "Dueling double DQN",
    "dueling": "Dueling DQN",
    "double": "Double DQN",
    "dqn": "Vanilla DQN",
    "logistic_regression": "No agent",
}


class ClassifierComparison:
    def __init__(self, cohort: Cohort, settings: ClassifierSettings) -> None:
        self.cohort, self.samples = cohort, Samples.of(cohort, settings)
        self.settings = settings.model_copy(update={"repeats": 1, "sweep_sequences": False})

    @property
    def data_identity(self) -> str:
        arrays = (self.samples.features, self.samples.classes, self.samples.patients)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def runs(self, seeds: int) -> list[ComparisonRun]:
        settings = self.settings.model_dump_json()
        return [ComparisonRun(SPLIT, seed, settings, partial(self._run, seed)) for seed in range(seeds)]

    def _run(self, seed: int, progress: Progress) -> dict[str, Any]:
        # Cross-validation counts its folds' and agents' seeds up from this one, so seeds lie far apart.
        found = cross_validate(self.samples, self.cohort, self.settings, 1000 * seed, True, progress)
        return {
            name: one.round(6).tolist() for (_, name), one in found.probabilities.items() if name in _ABOUT
        }

    def variants(self, runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """The preset's own network comes first."""
        outcomes, first = self.cohort.outcomes, self.settings.agent.variant
        scorer = Scorer(outcomes.classes, self.samples.patients, outcomes.days, outcomes.died)
        resampled = {}
        for name in dict.fromkeys([first, *_ABOUT]):
            by_seed = [scorer.resampled(np.array(run[name])) for run in runs]
            resampled[name] = {
                figure: np.array([one[figure] for one in by_seed])
                for figure in _FIGURES
                if figure in by_seed[0]
            }
        patients = len(np.unique(self.samples.patients))
        return {
            name: {"about": _ABOUT[name], "figures": {SPLIT: summarize(own, resampled[first], patients)}}
            for name, own in resampled.items()
        }
