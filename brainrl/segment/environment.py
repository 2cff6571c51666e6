"""The refinement agent's game: each voxel is paid its own gain in agreement with the reference."""

import torch
from torch import Tensor

from brainrl.segment.agent import KEEP, as_regions

# To first order, a voxel adds (2 t - Dice) / size to a region's Dice, where t is 1 if it belongs there.
_USUAL_DICE = 0.85
_USUAL_VOXELS, _FEWEST_VOXELS = 10_000, 1_000


class RefinementEnvironment:
    """Levels are uint8 [episode, x, y, z]. All episodes end together, after `steps` steps."""

    def __init__(self, start: Tensor, truth: Tensor, steps: int) -> None:
        self.start, self.levels, self.steps, self.taken = start, start, steps, 0
        regions = as_regions(truth).float()
        # The root tempers Dice's own weighting, under which one speck would outweigh a whole batch.
        weights = (_USUAL_VOXELS / (regions.sum(dim=(2, 3, 4), keepdim=True) + _FEWEST_VOXELS)).sqrt()
        gains = (2 * regions - _USUAL_DICE) * weights
        self.worth = torch.cat([torch.zeros_like(gains[:, :1]), gains.cumsum(dim=1)], 1)

    def observe(self) -> tuple[Tensor, ...]:
        return (self.levels,)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        moved = (self.levels + actions - KEEP).clamp_(0, self.worth.shape[1] - 1).to(torch.uint8)
        rewards = self._agreement(moved) - self._agreement(self.levels)
        self.taken += 1
        ended = self.taken % self.steps == 0
        self.levels = self.start if ended else moved
        return rewards, torch.full((len(moved),), ended, device=moved.device)

    def _agreement(self, levels: Tensor) -> Tensor:
        return self.worth.gather(1, levels[:, None].long())[:, 0]
