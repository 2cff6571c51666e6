"""The refinement agent: a fully convolutional actor-critic. Every voxel lowers, keeps or raises its level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from brainrl.devices import fast_precision
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.sequences import SEQUENCES
from brainrl.nets.evidence import convolution, through_unet
from brainrl.rl.ppo import FORBIDDEN

LOWER, KEEP, RAISE = range(3)
_INPUTS = len(SEQUENCES) + 1 + len(REGIONS)


def as_regions(levels: Tensor) -> Tensor:
    """From levels [batch, ...] to whether each of `REGIONS` holds the voxel, [batch, region, ...]."""
    each = torch.arange(len(REGIONS), dtype=levels.dtype, device=levels.device)
    return levels.unsqueeze(1) > each.view(-1, *[1] * (levels.ndim - 1))


@dataclass(frozen=True, eq=False)
class RefinerInput:
    """What stays the same during a batch of episodes, and the levels that they start from.

    `prior` is added to the agent's own logit for each region. It forbids what lies outside the brain, and
    the regions that the sequences cannot show.
    """

    inputs: Tensor
    prior: Tensor
    start: Tensor

    @classmethod
    def of(
        cls, image: Tensor, brain: Tensor, start: Tensor, level_count: int, advice: Tensor | None = None
    ) -> "RefinerInput":
        """One episode. `image` is [sequence, x, y, z], and `advice` holds logits [region, x, y, z]."""
        start = (start.clamp(max=level_count) * brain)[None]
        inputs = torch.empty((1, *brain.shape, _INPUTS)).movedim(-1, 1)
        inputs[0, : len(image)], inputs[0, len(image) :] = (
            image,
            torch.cat([brain[None], as_regions(start)[0]]),
        )
        prior = torch.full((len(REGIONS), *brain.shape), FORBIDDEN)
        prior[:level_count] = torch.where(brain, 0.0 if advice is None else advice[:level_count], FORBIDDEN)
        return cls(inputs, prior[None], start)

    @classmethod
    def batch(cls, episodes: Sequence["RefinerInput"]) -> "RefinerInput":
        columns = zip(*((one.inputs, one.prior, one.start) for one in episodes), strict=True)
        return cls(*map(torch.cat, columns))

    def to(self, device: torch.device) -> "RefinerInput":
        return RefinerInput(self.inputs.to(device), self.prior.to(device), self.start.to(device))


def _convolution(inputs: int, outputs: int, is_2d: bool, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = convolution(inputs, outputs, kernel, stride, is_2d)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="leaky_relu", a=0.5)
    return nn.Sequential(layer, nn.ReLU(inplace=True))


class Refiner(nn.Module):
    """A U-Net reads the image once; at each step a small head reads its features and the current mask."""

    def __init__(self, widths: Sequence[int], is_2d: bool = False) -> None:
        super().__init__()
        self.is_2d = is_2d
        self.stem = _convolution(_INPUTS, widths[0], is_2d)
        self.contract = nn.ModuleList(
            nn.Sequential(
                _convolution(fine, coarse, is_2d, 2, 2),
                *(_convolution(coarse, coarse, is_2d) for _ in range(min(level, 2))),
            )
            for level, (fine, coarse) in enumerate(pairwise(widths), 1)
        )
        self.project = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.expand = nn.ModuleList(_convolution(width, width, is_2d) for width in widths[:-1])
        self.neighbors = convolution(len(REGIONS) + 1, widths[0], 3, 1, is_2d)
        self.head = nn.Conv3d(widths[0], len(REGIONS) + 1, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # Untrained, the agent has no opinion of its own.
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    @property
    def stride(self) -> int:
        """Every side of the input must be a multiple of this, except the thickness of a slice."""
        return 2 ** len(self.contract)

    def encode(self, inputs: Tensor) -> Tensor:
        with fast_precision(inputs.device):
            inputs = inputs.contiguous(memory_format=torch.channels_last_3d)
            return through_unet(inputs, [self.stem, *self.contract], self.project, self.expand, self.is_2d)

    def judge(self, features: Tensor, prior: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
        """The logit that each voxel belongs in each region, and the critic's value."""
        state = functional.embedding(levels.int(), torch.ones(4, 4).tril().to(features)).movedim(-1, 1)
        with fast_precision(features.device):
            outputs = self.head(self.neighbors(state).add_(features).relu_())
        outputs = outputs.contiguous().float()
        return outputs[:, :-1] + prior, outputs[:, -1]

    def policy(self, features: Tensor, prior: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
        """Action logits [batch, action, x, y, z], and values."""
        belonging, value = self.judge(features, prior, levels)
        return action_logits(belonging, levels), value

    def forward(self, inputs: Tensor, prior: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """The policy on whole episodes: `history` is [batch, step, x, y, z]."""
        features = self.encode(inputs)
        logits, values = zip(
            *(self.policy(features, prior, levels) for levels in history.unbind(1)), strict=True
        )
        return torch.stack(logits, 2), torch.stack(values, 1)

    @torch.no_grad()
    def play(self, features: Tensor, prior: Tensor, levels: Tensor, steps: int) -> Iterator[Tensor]:
        """The levels after each step of likeliest actions, until no voxel moves."""
        for _ in range(steps):
            belonging, _ = self.judge(features, prior, levels)
            # Only the few voxels that are not where they belong can prefer a move.
            restless = ((belonging > 0) ^ as_regions(levels)).any(dim=1).nonzero(as_tuple=True)
            logits = action_logits(belonging.movedim(1, -1)[restless], levels[restless])
            moves = (logits.argmax(dim=1) - KEEP) * (logits.amax(dim=1) > 0)
            if not moves.any():
                return
            levels = levels.index_put(restless, (levels[restless] + moves).to(levels.dtype))
            yield levels


def action_logits(belonging: Tensor, levels: Tensor) -> Tensor:
    """A voxel rises as far as it belongs in the next region, and sinks as far as it does not in its own."""
    # Every voxel belongs to the image, and none to a region below the innermost.
    edge = torch.full_like(belonging[:, :1], FORBIDDEN)
    ladder, rung = torch.cat([-edge, belonging, edge], 1), levels[:, None].long()
    return torch.cat([-ladder.gather(1, rung), torch.zeros_like(edge), ladder.gather(1, rung + 1)], 1)
