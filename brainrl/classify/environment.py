"""Classification as a sequence of decisions: read a patient, name a class, and be paid for it."""

import numpy as np
import torch

from brainrl.rl.environment import Observation, Outcome

_PATIENT, _SEEN = range(2)


class PatientEnvironment:
    """An episode reads `length` patients in turn, from a random one on. A state is (patient, number seen).

    The right class earns the weight of the patient's class, and any other costs as much. Each look at a
    patient adds fresh Gaussian `noise` to each feature, which acts on the network as a ridge penalty.
    """

    def __init__(
        self,
        features: np.ndarray,
        classes: np.ndarray,
        class_weights: np.ndarray,
        noise: np.ndarray,
        length: int,
    ) -> None:
        self.features = torch.tensor(features, dtype=torch.float32)
        self.noise = torch.tensor(noise, dtype=torch.float32) if noise.any() else None
        is_right = classes[:, None] == np.arange(len(class_weights))
        self.rewards = (np.where(is_right, 1, -1) * class_weights[classes, None]).astype(np.float32)
        self.length = length

    @property
    def action_count(self) -> int:
        return int(self.rewards.shape[1])

    def start(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.column_stack([rng.integers(len(self.rewards), size=count), np.zeros(count, int)])

    def observe(self, states: np.ndarray) -> Observation:
        features = self.features.index_select(0, torch.from_numpy(states[:, _PATIENT]))
        return (
            features if self.noise is None else features.addcmul_(torch.randn_like(features), self.noise),
        )

    def step(self, states: np.ndarray, actions: np.ndarray) -> Outcome:
        following = states + 1
        following[:, _PATIENT] %= len(self.rewards)
        ended = following[:, _SEEN] == self.length
        return Outcome(following, self.rewards[states[:, _PATIENT], actions], ended, np.zeros_like(ended))

    def all_rewards(self, states: np.ndarray) -> np.ndarray:
        return self.rewards[states[:, _PATIENT]]
