"""Fits a dementia network with the paper's combined loss, and cross-validates it beside its baselines."""

import math

import numpy as np
from torch import Tensor
from torch.nn import functional

from brainrl.classify.baselines import regression_probabilities
from brainrl.classify.cohort import Cohort
from brainrl.classify.cross_validation import OWN, Answers, OutOfFold, balancing_weights, cross_validate
from brainrl.classify.dementia.cohort import DementiaCohort
from brainrl.classify.dementia.networks import DementiaNet, Inputs
from brainrl.classify.dementia.results import CLASSES
from brainrl.classify.dementia.samples import INTENSITY
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.devices import choose_device, device_of
from brainrl.papers.dementia_networks import PretrainedFeatures
from brainrl.progress import Progress
from brainrl.rl.optimizer import Optimizer, annealed
from brainrl.rl.training import NetworkTrainer, run_training, seeded


def combined_loss(logits: Tensor, truth: Tensor, settings: DementiaSettings) -> Tensor:
    """Per person: cross-entropy, and a weighted "contrastive" term, which is a squared error."""
    probability = logits.sigmoid()
    contrastive = (1 - truth) * probability**2 + settings.margin_weight * truth * (1 - probability) ** 2
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return entropy + settings.contrastive_weight * contrastive


class DementiaTrainer(NetworkTrainer):
    """A `Trainer` for `run_training`. Both classes count alike."""

    def __init__(
        self, settings: DementiaSettings, inputs: Inputs, classes: np.ndarray, seed: int, device: str
    ):
        self.settings, self.inputs, self.classes = settings, inputs, classes
        with seeded(seed):
            self.network = DementiaNet(settings).to(choose_device(device))
        self.optimizer = Optimizer(self.network, "adam", settings.weight_decay)
        self.weights = balancing_weights(classes, len(CLASSES))[classes]
        self.steps = settings.epochs * math.ceil(len(classes) / settings.batch)

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        settings, count = self.settings, len(self.classes)
        rows = rng.choice(count, min(settings.batch, count), replace=False)
        inputs = self.inputs.take(rows).to(device_of(self.network))
        shift = rng.integers(-settings.shift_mm, settings.shift_mm + 1, 3).tolist()
        logits = self.network.train()(inputs._replace(crops=inputs.crops.roll(shift, (3, 4, 5))))
        losses = combined_loss(logits, logits.new_tensor(self.classes[rows]), settings)
        loss = (losses * logits.new_tensor(self.weights[rows])).mean()
        rate = annealed(settings.learning_rate, step / steps) if settings.anneal else settings.learning_rate
        self.optimizer.minimize(loss, rate)
        return {"loss": loss.item()}


def cross_validate_network(
    cohort: DementiaCohort,
    settings: DementiaSettings,
    seed: int,
    device: str,
    progress: Progress,
    pretrained: PretrainedFeatures | None = None,
    baselines_only: bool = False,
) -> OutOfFold:
    """The baselines are regressions on the size, the age, or pretrained features."""
    networks = {} if baselines_only else {OWN: cohort.inputs}
    if cohort.by_reference and settings.roi != "none":
        networks["baselines", "reference_crop"] = cohort.by_reference
    size, ages = cohort.feature_names[0], cohort.ages[:, None]
    features = {f"{size}_alone": cohort.features}
    if not np.isnan(ages).any():
        features |= {"age_alone": ages, f"{size}_and_age": np.hstack([cohort.features, ages])}
    for suffix, crops in {"": cohort.inputs, "_on_reference_crop": cohort.by_reference}.items():
        if pretrained and crops:
            features[f"pretrained_network{suffix}"] = pretrained.of(crops.crops[:, :, INTENSITY])

    def answers(training: Cohort, test: Cohort, split: int, tick: Progress) -> Answers:
        for method, inputs in networks.items():
            trainer = DementiaTrainer(settings, inputs.take(training.rows), training.classes, seed, device)
            run_training(trainer, trainer.steps, stage="", seed=seed, progress=tick)
            yield method, trainer.network.probabilities(inputs.take(test.rows))
        for name, values in features.items():
            learned, unseen = values[training.rows], values[test.rows]
            yield ("baselines", name), regression_probabilities(learned, training.classes, unseen)

    return cross_validate(cohort, answers, settings.folds, settings.repeats, seed, progress)
