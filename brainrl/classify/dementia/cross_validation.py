"""Repeated cross-validation by person, of the network and of its plain baselines on the same folds."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from brainrl.classify.dementia.cohort import DementiaCohort
from brainrl.classify.dementia.networks import Inputs
from brainrl.classify.dementia.pretrained import PretrainedFeatures
from brainrl.classify.dementia.results import CLASSES
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.dementia.training import DementiaTrainer, probabilities
from brainrl.classify.folds import patient_folds
from brainrl.errors import InputError
from brainrl.progress import Progress, silent, track
from brainrl.rl.training import run_training

NETWORK = "network"
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Learns from the first rows, and gives [row, class] probabilities of the second."""


def cross_validate(
    cohort: DementiaCohort,
    settings: DementiaSettings,
    seed: int,
    device: torch.device,
    progress: Progress,
    pretrained: PretrainedFeatures | None = None,
) -> dict[str, np.ndarray]:
    """Each method's [repeat, row, class] probabilities, from models that did not see that person."""

    def network(inputs: Inputs, learned: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        trainer = DementiaTrainer(settings, inputs.take(learned), cohort.classes[learned], seed, device)
        run_training(trainer, trainer.steps, stage="", seed=seed)
        return probabilities(trainer.network, inputs.take(held_out))

    methods: dict[str, Method] = {NETWORK: partial(network, cohort.inputs)}
    if cohort.by_reference and settings.roi != "none":
        methods["reference_crop"] = partial(network, cohort.by_reference)
    features = _plain_features(cohort, settings)
    if pretrained:
        features["pretrained_network"] = pretrained.of(cohort.inputs)
        if cohort.by_reference:
            features["pretrained_network_on_reference_crop"] = pretrained.of(cohort.by_reference)
    return _out_of_fold(methods | _regressions(features, cohort), cohort, settings, seed, progress)


def plain_answers(cohort: DementiaCohort, settings: DementiaSettings, seed: int) -> dict[str, np.ndarray]:
    """The plain baselines beside a trained model, cross-validated on the people that it is tested on."""
    return _out_of_fold(
        _regressions(_plain_features(cohort, settings), cohort), cohort, settings, seed, silent
    )


def _out_of_fold(
    methods: dict[str, Method],
    cohort: DementiaCohort,
    settings: DementiaSettings,
    seed: int,
    progress: Progress,
) -> dict[str, np.ndarray]:
    answers = {name: np.zeros((settings.repeats, len(cohort.classes), len(CLASSES))) for name in methods}
    folds = [
        patient_folds(cohort.classes, cohort.patients, settings.folds, seed + n)
        for n in range(settings.repeats)
    ]
    rounds = [(repeat, of_row == fold) for repeat, of_row in enumerate(folds) for fold in np.unique(of_row)]
    if any(len(set(cohort.classes[~held_out])) < len(CLASSES) for _, held_out in rounds):
        raise InputError(
            "the cross-validated figures need two or more people with dementia, and two or more controls"
        )
    for repeat, held_out in track(rounds, "Cross-validating", progress):
        for name, method in methods.items():
            answers[name][repeat, held_out] = method(np.flatnonzero(~held_out), np.flatnonzero(held_out))
    return answers


def _plain_features(cohort: DementiaCohort, settings: DementiaSettings) -> dict[str, np.ndarray]:
    size = "area" if settings.is_2d else "volume"
    features = {f"{size}_alone": cohort.sizes[:, None]}
    if not np.isnan(cohort.ages).any():
        features |= {"age_alone": cohort.ages[:, None], f"{size}_and_age": np.c_[cohort.sizes, cohort.ages]}
    return features


def _regressions(features: dict[str, np.ndarray], cohort: DementiaCohort) -> dict[str, Method]:
    return {name: partial(_regression, values, cohort.classes) for name, values in features.items()}


def _regression(
    features: np.ndarray, classes: np.ndarray, learned: np.ndarray, held_out: np.ndarray
) -> np.ndarray:
    # The more features, the smaller each, so that their sum stays as free as a single one.
    shrink = FunctionTransformer(partial(np.multiply, min(1, 2 / features.shape[1]) ** 0.5))
    model = make_pipeline(StandardScaler(), shrink, LogisticRegression(class_weight="balanced"))
    model.fit(features[learned], classes[learned])
    return model.predict_proba(features[held_out])
