"""Fits a dementia network with the paper's combined loss."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brainrl.classify.dementia.networks import DementiaNet, Inputs
from brainrl.classify.dementia.results import CLASSES
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.folds import balancing_weights
from brainrl.devices import device_of
from brainrl.rl.optimizer import Optimizer, annealed
from brainrl.rl.training import NetworkTrainer, seeded

_PREDICTION_BATCH = 16


def combined_loss(logits: Tensor, truth: Tensor, settings: DementiaSettings) -> Tensor:
    """Per person: cross-entropy, and a weighted "contrastive" term, which is a squared error."""
    probability = logits.sigmoid()
    contrastive = (1 - truth) * probability**2 + settings.margin_weight * truth * (1 - probability) ** 2
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return entropy + settings.contrastive_weight * contrastive


class DementiaTrainer(NetworkTrainer):
    """A `Trainer` for `run_training`. Both classes count alike."""

    def __init__(
        self, settings: DementiaSettings, inputs: Inputs, classes: np.ndarray, seed: int, device: torch.device
    ):
        self.settings, self.inputs, self.classes = settings, inputs, classes
        with seeded(seed):
            self.network = DementiaNet(settings).to(device)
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


@torch.no_grad()
def probabilities(network: DementiaNet, inputs: Inputs) -> np.ndarray:
    """[person, class]."""
    batches = zip(*(part.split(_PREDICTION_BATCH) for part in inputs), strict=True)
    logits = torch.cat([network.eval()(Inputs(*batch).to(device_of(network))) for batch in batches])
    dementia = logits.double().cpu().sigmoid().numpy()
    return np.stack([1 - dementia, dementia], axis=1)
