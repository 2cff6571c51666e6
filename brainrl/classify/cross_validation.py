"""Out-of-fold probabilities of the agents and of every comparison, on the same folds of patients."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from brainrl.classify.baselines import baseline_probabilities
from brainrl.classify.cohort import AGE, Cohort
from brainrl.classify.folds import balancing_weights, patient_folds
from brainrl.classify.measuring import origin_of
from brainrl.classify.pipeline import Samples, fit_age_model, fit_model, select, with_copies
from brainrl.classify.settings import ClassifierAgentSettings, ClassifierSettings, Variant
from brainrl.errors import InputError
from brainrl.imaging.sequences import SEQUENCES
from brainrl.progress import Progress, Update

Method = tuple[str, str]
"""A section of the report, and a name within it."""
AGENT: Method = ("agent", "")
_STAGE = "cross-validation"


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """`probabilities` are [repeat, row, class], and `folds` [repeat, row]."""

    probabilities: dict[Method, np.ndarray]
    folds: np.ndarray
    selected: list[list[str]]


def cross_validate(
    samples: Samples,
    cohort: Cohort,
    settings: ClassifierSettings,
    seed: int,
    ablation: bool,
    progress: Progress,
) -> OutOfFold:
    """Nested: augmentation, scaling, selection and calibration all see the training folds alone."""
    count = len(cohort.outcomes.names)
    folds = np.array(
        [
            patient_folds(samples.classes, samples.patients, settings.folds, seed + n)
            for n in range(settings.repeats)
        ]
    )
    splits = [(repeat, row == fold) for repeat, row in enumerate(folds) for fold in np.unique(row)]
    if any(len(set(samples.classes[~unseen])) < count for _, unseen in splits):
        raise InputError("a class has a single patient, once repeated rows are merged; it needs two or more")
    found: dict[Method, np.ndarray] = {}
    selected = []
    for done, (repeat, unseen) in enumerate(splits):

        def tick(_: Update, done: int = done) -> None:
            progress(Update(_STAGE, done, len(splits)))

        training = with_copies(samples.take(~unseen), cohort, settings, tick)
        selected.append(select(training, cohort, settings, seed, tick)[0])
        fold = _Fold(training.only(selected[-1]), samples.take(unseen).only(selected[-1]), seed + done, tick)
        for method, probabilities in fold.answers(cohort, settings, ablation):
            found.setdefault(method, np.full((*folds.shape, count), np.nan))[repeat, unseen] = probabilities
            tick(Update(_STAGE))
    progress(Update(_STAGE, len(splits), len(splits)))
    return OutOfFold(
        {method: one for method, one in found.items() if not np.isnan(one).any()}, folds, selected
    )


@dataclass(frozen=True, eq=False)
class _Fold:
    training: Samples
    test: Samples
    seed: int
    progress: Progress

    def answers(
        self, cohort: Cohort, settings: ClassifierSettings, ablation: bool
    ) -> Iterator[tuple[Method, np.ndarray]]:
        agent, names, classes = settings.agent, self.training.names, self.training.classes
        count = len(cohort.outcomes.names)
        model, _ = fit_model(self.training, agent, self.seed, self.progress)
        own = model.probabilities(self.test.features)
        yield AGENT, own

        weights = balancing_weights(classes, count) if agent.balanced else np.ones(count)
        training, test = (model.scaling.transform(part.features) for part in (self.training, self.test))
        for name, probabilities in baseline_probabilities(training, classes, weights, test, self.seed):
            yield ("baselines", name), probabilities
        originals = np.unique(self.training.rows)
        ages, original_classes = cohort.ages[originals], cohort.outcomes.classes[originals]
        yield ("baselines", "majority_class"), np.eye(count)[np.bincount(original_classes).argmax()]
        if age_model := fit_age_model(ages, original_classes, count, agent.balanced):
            yield ("baselines", "age_alone"), age_model.probabilities(cohort.ages[self.test.rows])

        for variant in get_args(Variant) if ablation else ():
            other = agent.model_copy(update={"variant": variant})
            yield ("ablation", variant), own if other == agent else self._agent_answers(names, other)
        sequence_of = {name: origin_of(name, cohort.recipe)[0] for name in names if name != AGE}
        for fused in _combinations(set(sequence_of.values())) if settings.sweep_sequences else ():
            part = [name for name in names if name == AGE or sequence_of[name] in fused]
            yield ("sequences", "+".join(fused)), own if part == names else self._agent_answers(part, agent)

    def _agent_answers(self, names: list[str], agent: ClassifierAgentSettings) -> np.ndarray:
        model, _ = fit_model(self.training.only(names), agent, self.seed, self.progress)
        return model.probabilities(self.test.only(names).features)


def _combinations(present: set[str | None]) -> list[tuple[str, ...]]:
    sequences = [name for name in SEQUENCES if name in present]
    sizes = range(1, len(sequences) + 1) if len(sequences) > 1 else ()
    return [fused for size in sizes for fused in itertools.combinations(sequences, size)]
