"""Everything that is learned from radiomics: augmentation, selection, scaling and the agents."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import get_args

import numpy as np

from brainrl.classify.baselines import baseline_probabilities, fit_age_model
from brainrl.classify.cohort import AGE, Cohort, RadiomicsCohort
from brainrl.classify.cross_validation import (
    OWN,
    Answers,
    OutOfFold,
    balancing_weights,
    cross_validate,
    patient_folds,
)
from brainrl.classify.estimator import DQNClassifier
from brainrl.classify.measuring import origin_of
from brainrl.classify.model import Model, NormalScores
from brainrl.classify.portable import feature_matrix
from brainrl.classify.settings import ClassifierAgentSettings, ClassifierSettings, Variant
from brainrl.imaging.sequences import SEQUENCES
from brainrl.papers.feature_selection import Selection, select_features
from brainrl.progress import Progress, track
from brainrl.rl.training import Curve

_FEWEST_TO_SELECT_FROM = 4


def training_set(
    cohort: RadiomicsCohort, settings: ClassifierSettings, seed: int, progress: Progress
) -> tuple[RadiomicsCohort, dict[str, Selection]]:
    """With altered copies and only the selected features, and how each sequence's were selected."""
    cohort, selections, dropped = _with_copies(cohort, settings, progress), {}, set()
    classes = cohort.classes
    for source, names in by_source(cohort).items():
        if settings.selection.optimizers and len(names) >= _FEWEST_TO_SELECT_FROM:
            features = cohort.only(names).features
            scores = NormalScores.fit(features).transform(features)[:, : len(names)]
            folds = patient_folds(classes, cohort.patients, settings.selection.folds, seed)
            weights = balancing_weights(classes, len(cohort.class_names), settings.agent.balanced)[classes]
            selections[source] = select_features(
                scores, classes, weights, folds, settings.selection, seed, progress
            )
            dropped |= set(itertools.compress(names, ~selections[source].kept))
    return cohort.only([name for name in cohort.feature_names if name not in dropped]), selections


def by_source(cohort: RadiomicsCohort) -> dict[str, list[str]]:
    """The features of each sequence. The age stands alone, so selection never drops it."""
    groups: dict[str, list[str]] = {}
    for name in cohort.feature_names:
        source = AGE if name == AGE else origin_of(name, cohort.recipe)[0] or "table"
        groups.setdefault(source, []).append(name)
    return groups


def fit_model(
    training: Cohort, agent: ClassifierAgentSettings, seed: int, progress: Progress
) -> tuple[Model, Curve]:
    scaling = NormalScores.fit(training.features)
    emphasized = tuple(index for index, name in enumerate(training.feature_names) if name == AGE)
    estimator = DQNClassifier(**dict(agent), emphasized=emphasized, random_state=seed)
    estimator.fit(scaling.transform(training.features), training.classes, training.patients, progress)
    return Model.of(training, scaling, estimator.committee_), estimator.curve_


def cross_validate_agent(
    cohort: RadiomicsCohort, settings: ClassifierSettings, seed: int, ablation: bool, progress: Progress
) -> tuple[OutOfFold, Counter[str]]:
    """Nested: every step sees the training folds alone. Also counts the folds that selected each feature."""
    selected: Counter[str] = Counter()

    def answers(training: RadiomicsCohort, test: Cohort, split: int, tick: Progress) -> Answers:
        training = training_set(training, settings, seed, tick)[0]
        selected.update(training.feature_names)
        return _answers(training, test.only(training.feature_names), settings, ablation, seed + split, tick)

    return cross_validate(cohort, answers, settings.folds, settings.repeats, seed, progress), selected


def _answers(
    training: RadiomicsCohort,
    test: Cohort,
    settings: ClassifierSettings,
    ablation: bool,
    seed: int,
    progress: Progress,
) -> Answers:
    agent, names, count = settings.agent, training.feature_names, len(training.class_names)
    model, _ = fit_model(training, agent, seed, progress)
    yield OWN, (own := model.probabilities(test.features))

    weights = balancing_weights(training.classes, count, agent.balanced)
    learned, unseen = (model.scaling.transform(part.features) for part in (training, test))
    for name, probabilities in baseline_probabilities(learned, training.classes, weights, unseen, seed):
        yield ("baselines", name), probabilities
    originals = training.take(np.unique(training.rows, return_index=True)[1])
    yield ("baselines", "majority_class"), np.eye(count)[np.bincount(originals.classes).argmax()]
    if age_model := fit_age_model(originals, agent.balanced):
        yield ("baselines", "age_alone"), age_model.probabilities(test.ages)

    def retrained(part: list[str], other: ClassifierAgentSettings) -> np.ndarray:
        if (part, other) == (names, agent):
            return own
        return fit_model(training.only(part), other, seed, progress)[0].probabilities(
            test.only(part).features
        )

    for variant in get_args(Variant) if ablation else ():
        yield ("ablation", variant), retrained(names, agent.model_copy(update={"variant": variant}))
    groups = by_source(training)
    sequences = [name for name in SEQUENCES if name in groups]
    for size in range(1, len(sequences) + 1) if settings.sweep_sequences and len(sequences) > 1 else ():
        for fused in itertools.combinations(sequences, size):
            kept = {AGE}.union(*(groups[one] for one in fused))
            yield ("sequences", "+".join(fused)), retrained([name for name in names if name in kept], agent)


def _with_copies(
    cohort: RadiomicsCohort, settings: ClassifierSettings, progress: Progress
) -> RadiomicsCohort:
    """The rows, followed by altered copies of all of them or of the rarest class."""
    if settings.augment == "none" or cohort.augment is None:
        return cohort
    rarest = cohort.classes == np.bincount(cohort.classes).argmin()
    chosen = np.flatnonzero(rarest | (settings.augment == "all"))
    copies = [
        feature_matrix(cohort.feature_names, cohort.augment(int(cohort.rows[one]), copy), cohort.ages[one])
        for one in track(chosen.tolist(), "augmentation", progress)
        for copy in range(1, settings.augment_copies + 1)
    ]
    grown = cohort.take(np.append(np.arange(len(rarest)), np.repeat(chosen, settings.augment_copies)))
    return replace(grown, features=np.vstack([cohort.features, *copies]))
