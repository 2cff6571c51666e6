"""The DuelContextAttn Q-network, and the simpler ones of its ablation."""

import numpy as np
import torch
from torch import Tensor, nn

from brainrl.classify.settings import Variant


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


def is_double(variant: Variant) -> bool:
    return variant not in ("dqn", "dueling")
