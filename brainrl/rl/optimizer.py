"""The optimizers, and their learning-rate schedule."""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn

from brainrl.devices import fast_precision

OptimizerName = Literal["adam", "muon"]
_MOMENTUM = 0.95
_WARM_UP = 0.02


class Optimizer:
    """Adam, or Muon (Jordan 2024) on the hidden weight matrices with Adam on the rest.

    Muon orthogonalizes each update, and gets further than Adam in the few steps that a CPU affords.
    torch has it only from 2.9, and not for convolutions.
    """

    def __init__(self, network: nn.Module, name: OptimizerName, weight_decay: float = 0.0) -> None:
        self.parameters = list(network.parameters())
        matrices = [parameter for parameter in self.parameters if parameter.ndim > 1]
        self.matrices = matrices[1:-1] if name == "muon" else []
        self.momenta = [torch.zeros_like(matrix) for matrix in self.matrices]
        self.weight_decay = weight_decay
        others = [one for one in self.parameters if all(one is not matrix for matrix in self.matrices)]
        self.adam = torch.optim.AdamW(others, weight_decay=0.0 if self.matrices else weight_decay)

    def minimize(self, loss: Tensor, learning_rate: float, max_norm: float = 10.0) -> None:
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, max_norm)
        self.adam.param_groups[0]["lr"] = learning_rate
        self.adam.step()
        with torch.no_grad():
            for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
                if matrix.grad is not None:
                    momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                    update = _orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
                    # This scale gives the update Adam's usual size, so one learning rate serves both.
                    rate = learning_rate * 0.2 * math.sqrt(max(update.shape))
                    matrix.mul_(1 - learning_rate * self.weight_decay)
                    matrix.sub_(update.reshape(matrix.shape), alpha=rate)

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "momenta": self.momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        for momentum, saved in zip(self.momenta, state["momenta"], strict=True):
            momentum.copy_(saved)


def annealed(learning_rate: float, fraction_done: float) -> float:
    """A short warm-up, then a straight line down to zero."""
    return learning_rate * min(0.05 + fraction_done / _WARM_UP, 1 - fraction_done)


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps that push every singular value toward one."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    result = matrix / (matrix.norm() + 1e-12)
    with fast_precision(matrix.device):
        for _ in range(5):
            gram = result @ result.T
            polynomial = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
            result = torch.addmm(result, polynomial, result, beta=3.4445)
    return result.float()
