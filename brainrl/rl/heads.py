"""The last layer of a Q-network."""

import torch
from torch import Tensor, nn


class QHead(nn.Module):
    """Features to action values, plain or dueling.

    With `separate_reward`, a value is the sum of two outputs, the action's own reward and what follows it,
    so that the first can be fitted to known rewards. They are then stacked on a last axis; see `q_values`.
    """

    def __init__(self, features: int, actions: int, dueling: bool = False, separate_reward: bool = False):
        super().__init__()
        self.actions, self.dueling, self.separate_reward = actions, dueling, separate_reward
        self.outputs = nn.Linear(features, actions * (1 + separate_reward) + dueling)
        nn.init.zeros_(self.outputs.bias)
        self.outputs.weight.data.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type.replace("mps", "cpu"), enabled=False):
            outputs = self.outputs(features.float())
        values = outputs[:, : self.actions]
        if self.dueling:
            values = outputs[:, -1:] + values - values.mean(dim=1, keepdim=True)
        if not self.separate_reward:
            return values
        return torch.stack([outputs[:, self.actions : 2 * self.actions], values], dim=-1)


def q_values(outputs: Tensor) -> Tensor:
    """[batch, action] values from what any Q-network returns."""
    return outputs.sum(dim=-1) if outputs.ndim == 3 else outputs
