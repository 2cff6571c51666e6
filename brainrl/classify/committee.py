"""Trained Q-networks that answer together. Predicting needs only this, and not scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from brainrl.classify.calibration import calibrated
from brainrl.classify.network import PatientQNetwork
from brainrl.classify.settings import ClassifierAgentSettings
from brainrl.rl.training import seeded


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
