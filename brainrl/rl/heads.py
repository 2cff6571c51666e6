"""The last layer of a Q-network."""

import torch
from torch import Tensor, nn

FUTURE, REWARD, POTENTIAL = range(3)
# Shaped rewards are small differences. Scaling the outputs keeps them above the optimizer's noise.
_SHAPED_SCALE = 0.1


class QHead(nn.Module):
    """Features to [batch, action] values, plain or dueling.

    With `in_parts`, values come as [batch, action, part], which sum to the Q-value: the state's POTENTIAL,
    the action's own REWARD, and the FUTURE after it. The first two can be fitted to known answers.
    """

    def __init__(self, features: int, actions: int, dueling: bool = False, in_parts: bool = False) -> None:
        super().__init__()
        self.actions, self.dueling, self.in_parts = actions, dueling, in_parts
        self.outputs = nn.Linear(features, actions + in_parts * (actions + 1) + dueling)
        nn.init.zeros_(self.outputs.bias)
        self.outputs.weight.data.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cuda" if features.is_cuda else "cpu", enabled=False):
            outputs = self.outputs(features.float())
        values = outputs[:, : self.actions]
        if self.dueling:
            values = outputs[:, -1:] + values - values.mean(dim=1, keepdim=True)
        if not self.in_parts:
            return values
        rewards, potential = outputs[:, self.actions : 2 * self.actions], outputs[:, 2 * self.actions, None]
        return torch.stack(
            [values * _SHAPED_SCALE, rewards * _SHAPED_SCALE, potential.expand_as(values)], dim=-1
        )


def q_values(outputs: Tensor) -> Tensor:
    """[batch, action] values from what any Q-network returns."""
    return outputs.sum(dim=-1) if outputs.ndim == 3 else outputs


def shaped_values(outputs: Tensor) -> Tensor:
    """The values that obey the Bellman equation. The potential is the same for all actions."""
    return outputs[..., :POTENTIAL].sum(dim=-1) if outputs.ndim == 3 else outputs


def policy_of(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """A Q-network read as an actor and a critic. The likeliest action is still the one of highest Q-value."""
    if outputs.ndim == 3:
        return shaped_values(outputs) / _SHAPED_SCALE, outputs[:, 0, POTENTIAL]
    return outputs, outputs.mean(dim=1)  # A softmax ignores the mean, which leaves it free.
