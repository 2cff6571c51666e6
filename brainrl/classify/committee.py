"""The Q-networks, and how several answer together. Predicting needs only this, and not scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from brainrl.classify.settings import ClassifierAgentSettings, Variant
from brainrl.rl.training import seeded


class PatientQNetwork(nn.Module):
    """One patient's features to a value for each class.

    `bottleneck` first reduces the features to so many linear scores. With one, the classes are ordered
    along it, which is about all that a few hundred patients can teach of survival.
    """

    def __init__(
        self, features: int, actions: int, variant: Variant, hidden: int, bottleneck: int | None
    ) -> None:
        super().__init__()
        self.scores = nn.Linear(features, bottleneck, bias=False) if bottleneck else None
        self.first = nn.Linear(bottleneck or features, hidden)
        self.second = nn.Linear(hidden, hidden)
        self.attention = nn.Linear(hidden, hidden) if variant.endswith("attn") else None
        # After the advantages come the state's value and, in context, that value's weight.
        self.outputs = [actions, int(variant.startswith("duel")), int(variant == "duel_context_attn")]
        self.head = nn.Linear(hidden, sum(self.outputs))
        # Random starting weights would outlast a short training, as noise in what each feature means.
        (self.scores or self.first).weight.data.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        scores = features if self.scores is None else self.scores(features)
        # Unlike a rectifier, tanh keeps ranking the patients who are far from the boundary.
        hidden = torch.tanh(self.second(torch.tanh(self.first(scores))))
        if self.attention is not None:
            hidden = hidden * torch.sigmoid(self.attention(hidden)) * 2
        advantages, value, weight = torch.split(self.head(hidden), self.outputs, dim=1)
        if not value.shape[1]:
            return advantages
        centered = advantages - advantages.mean(dim=1, keepdim=True)
        return torch.lerp(centered, value, torch.sigmoid(weight)) if weight.shape[1] else value + centered

    def train(self, mode: bool = True) -> "PatientQNetwork":
        """No layer has modes, and visiting them all would take a tenth of each small update."""
        self.training = mode
        return self

    def absorb(self, gains: np.ndarray) -> None:
        """Take plain features from now on, after training on features multiplied by `gains`."""
        (self.scores or self.first).weight.data.mul_(torch.tensor(gains, dtype=torch.float32))


def new_network(
    features: int, actions: int, settings: ClassifierAgentSettings, seed: int = 0
) -> PatientQNetwork:
    with seeded(seed):
        return PatientQNetwork(features, actions, settings.variant, settings.hidden, settings.bottleneck)


@torch.no_grad()
def q_values_of(network: PatientQNetwork, features: np.ndarray) -> np.ndarray:
    precision = network.first.weight.dtype
    return np.asarray(network(torch.tensor(np.ascontiguousarray(features), dtype=precision)).numpy(), float)


@dataclass(frozen=True, eq=False)
class Committee:
    """The networks compute in float64, so that a patient's answer does not depend on the batch around it."""

    networks: list[PatientQNetwork]
    calibration: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        q_values = np.mean([q_values_of(network, features) for network in self.networks], axis=0)
        return calibrated(q_values, self.calibration)

    def weights(self) -> dict[str, np.ndarray]:
        state = torch.nn.ModuleList(self.networks).state_dict(prefix="agents.")
        return {"calibration": self.calibration} | {name: one.float().numpy() for name, one in state.items()}

    @classmethod
    def from_weights(
        cls, weights: Mapping[str, np.ndarray], features: int, settings: ClassifierAgentSettings
    ) -> "Committee":
        actions = len(weights["calibration"]) - 1
        networks = [new_network(features, actions, settings).double() for _ in range(settings.members)]
        state = {
            name.removeprefix("agents."): torch.tensor(one)
            for name, one in weights.items()
            if name.startswith("agents.")
        }
        torch.nn.ModuleList(networks).load_state_dict(state)
        return cls(networks, weights["calibration"])


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def calibrated(q_values: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """A softmax of Q-values alone is no probability. `calibration` is a scale, then each class's offset."""
    return softmax(q_values * calibration[0] + calibration[1:])


def fit_calibration(q_values: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Maximize the weighted likelihood of patients whom the network has not seen.

    Like Platt, aim a little short of certainty: a few patients who are all told apart prove no more.
    """
    from scipy.optimize import minimize  # Slow to import, and predicting does not need it.

    count = q_values.shape[1]
    doubt = (1 / (np.bincount(classes, minlength=count) + count)).mean() / count
    targets = np.eye(count)[classes] * (1 - count * doubt) + doubt
    shares = weights[classes] / weights[classes].sum()

    def loss_and_gradient(calibration: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = calibrated(q_values, calibration)
        errors = (probabilities - targets) * shares[:, None]
        loss = -(shares @ (targets * np.log(probabilities + 1e-300)).sum(axis=1))
        return loss, np.append((errors * q_values).sum(), errors.sum(axis=0))

    bounds = [(0.05, None), *[(None, None)] * count]
    return np.asarray(minimize(loss_and_gradient, np.append(1.0, np.zeros(count)), jac=True, bounds=bounds).x)
