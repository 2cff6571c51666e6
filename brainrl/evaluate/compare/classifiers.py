"""The six Q-networks of the grade and survival classifier, cross-validated anew for each seed."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.classify.cohort import RadiomicsCohort
from brainrl.classify.pipeline import cross_validate_agent
from brainrl.classify.settings import ClassifierSettings
from brainrl.evaluate.class_comparison import COMPARED
from brainrl.evaluate.class_scores import Scorer
from brainrl.evaluate.compare.runs import ComparisonRun, Finisher
from brainrl.evaluate.compare.summary import summarize
from brainrl.progress import Progress
from brainrl.rl.training import checkpoint_folder

_SPLIT = "cross_validation"
_PROTOCOL = (
    "Cross-validation by patient. Within a seed, every network gets the same folds, features and number "
    "of updates. Each seed draws other folds."
)
_ABOUT = {
    "duel_context_attn": "The paper's: attention, and a learned weight of the state's value",
    "dueling_double_attn": "Dueling double DQN with attention",
    "dueling_double": "Dueling double DQN",
    "dueling": "Dueling DQN",
    "double": "Double DQN",
    "dqn": "Vanilla DQN",
    "logistic_regression": "No agent",
}


def compare_classifiers(
    cohort: RadiomicsCohort, settings: ClassifierSettings, seeds: int, out: Path, finish: Finisher
) -> dict[str, Any]:
    """The preset's own network comes first."""
    settings = settings.model_copy(update={"repeats": 1, "sweep_sequences": False})
    data = b"".join(array.tobytes() for array in (cohort.features, cohort.classes, cohort.patients))
    folder = checkpoint_folder(out, [cohort.task, hashlib.sha256(data).hexdigest()], [])
    spelled_out, work = settings.model_dump_json(), partial(_run, cohort, settings)
    runs = [ComparisonRun(_SPLIT, seed, spelled_out, partial(work, seed)) for seed in range(seeds)]
    results, scorer = finish(runs, folder)[_SPLIT], Scorer(cohort, cohort.patients)
    first, patients, resampled = settings.agent.variant, len(set(cohort.patients)), {}
    for name in dict.fromkeys([first, *_ABOUT]):
        by_seed = [scorer.resampled(np.array(run[name])) for run in results]
        figures = (figure for figure in COMPARED if figure in by_seed[0])
        resampled[name] = {figure: np.array([one[figure] for one in by_seed]) for figure in figures}
    variants = {
        name: {"about": _ABOUT[name], "figures": {_SPLIT: summarize(own, resampled[first], patients)}}
        for name, own in resampled.items()
    }
    return {"protocol": _PROTOCOL, "variants": variants, "warnings": list(cohort.warnings)}


def _run(
    cohort: RadiomicsCohort, settings: ClassifierSettings, seed: int, progress: Progress
) -> dict[str, Any]:
    # Cross-validation counts its folds' and agents' seeds up from this one, so seeds lie far apart.
    found = cross_validate_agent(cohort, settings, 1000 * seed, True, progress)[0].probabilities
    return {name: one.round(6).tolist() for (_, name), one in found.items() if name in _ABOUT}
