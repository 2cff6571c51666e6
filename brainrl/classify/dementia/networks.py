"""ROI Net, Global Net and Fusion Net. Pictures are [batch, channel, x, y, z]; a slice is one voxel deep."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from brainrl.classify.dementia.samples import FLUID, TISSUE, Sample
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.devices import device_of
from brainrl.nets.evidence import convolution, per_axis
from brainrl.papers.dementia_networks import FlattenedBranch

_WHOLE_SHAPE = (80, 96, 88)
_MEASURED = [TISSUE, FLUID]
_POOLED_WIDTHS = (8, 16, 16)
_LEARNED_GAIN = 0.05
_PREDICTION_BATCH = 16


class Inputs(NamedTuple):
    """`crops` has a side after its batch. `whole` is the framed image at 2 mm."""

    crops: Tensor
    whole: Tensor
    ages: Tensor

    @classmethod
    def of(cls, sample: Sample, age: float, settings: DementiaSettings) -> "Inputs":
        """A batch of one."""
        halved = functional.avg_pool3d(torch.from_numpy(sample.intensity)[None], per_axis(2, settings.is_2d))
        crops = torch.from_numpy(sample.crops(settings.crop_mm))
        return cls(crops[None], halved[None], torch.tensor([age], dtype=torch.float32))

    @classmethod
    def joined(cls, parts: Sequence["Inputs"]) -> "Inputs":
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(*(part[torch.from_numpy(rows)] for part in self))

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(*(part.to(device) for part in self))


class PooledBranch(nn.Module):
    """The means of the measured channels, tissue and fluid, and of a few maps that are learned from those.

    It never sees the intensities themselves, from which it would learn the scanner.
    """

    def __init__(self, is_2d: bool) -> None:
        super().__init__()
        widths = pairwise([len(_MEASURED), *_POOLED_WIDTHS])
        layers = (part for pair in widths for part in (convolution(*pair, 4, 2, is_2d), nn.LeakyReLU()))
        self.convolutions, self.outputs = nn.Sequential(*layers), len(_MEASURED) + _POOLED_WIDTHS[-1]
        self.scale = nn.BatchNorm1d(self.outputs, eps=1e-8, affine=False, momentum=0.2)

    def maps(self, pictures: Tensor) -> list[Tensor]:
        return [pictures[:, _MEASURED], self.convolutions(pictures[:, _MEASURED])]

    def features(self, maps: list[Tensor]) -> Tensor:
        measured, learned = (one.mean(dim=(2, 3, 4)) for one in maps)
        # Roots, because a few wide ventricles would otherwise outweigh everyone else.
        scaled = self.scale(torch.cat([(measured + 1e-6).sqrt(), learned], dim=1))
        # With a hundred people, learned maps are mostly noise: they must earn their weight slowly.
        return scaled * scaled.new_tensor([1.0] * measured.shape[1] + [_LEARNED_GAIN] * learned.shape[1])


class DementiaNet(nn.Module):
    """Gives the logit of dementia. One ROI branch reads both crops, and their features are averaged."""

    def __init__(self, settings: DementiaSettings) -> None:
        super().__init__()
        self.settings, is_2d = settings, settings.is_2d
        self.branches = nn.ModuleDict()
        for name, kind, shape, outputs in (
            ("roi", settings.roi, settings.crop_mm, 512),
            ("whole", settings.whole, _WHOLE_SHAPE, 1024),
        ):
            if kind == "pooled":
                self.branches[name] = PooledBranch(is_2d)
            elif kind == "flattened":
                size = shape[0], 1 if is_2d else shape[1], shape[2]
                self.branches[name] = FlattenedBranch(size, outputs, is_2d)
        width = sum(branch.outputs for branch in self.branches.values()) + settings.uses_age  # type: ignore[misc]
        is_fusion = settings.roi == settings.whole == "flattened"
        self.joint = nn.Sequential(nn.Linear(width, 256), nn.ReLU()) if is_fusion else nn.Identity()
        self.head = nn.Linear(256 if is_fusion else width, 1)
        nn.init.zeros_(self.head.bias)
        self.head.weight.data.mul_(0.1)

    def maps(self, inputs: Inputs) -> dict[str, list[Tensor]]:
        """What Grad-CAM explains. Nothing of the image reaches the answer except through these."""
        pictures = {"roi": inputs.crops.flatten(0, 1), "whole": inputs.whole}
        return {name: branch.maps(pictures[name]) for name, branch in self.branches.items()}  # type: ignore[operator]

    def decide(self, maps: dict[str, list[Tensor]], ages: Tensor) -> Tensor:
        features = [
            branch.features(maps[name]).unflatten(0, (len(ages), -1)).mean(dim=1)  # type: ignore[operator]
            for name, branch in self.branches.items()
        ]
        if self.settings.uses_age:
            features.append((ages[:, None] - 75) / 8)
        return self.head(self.joint(torch.cat(features, dim=1)))[:, 0]

    def forward(self, inputs: Inputs) -> Tensor:
        return self.decide(self.maps(inputs), inputs.ages)

    @torch.no_grad()
    def probabilities(self, inputs: Inputs) -> np.ndarray:
        """[person, class]."""
        batches = zip(*(part.split(_PREDICTION_BATCH) for part in inputs), strict=True)
        logits = torch.cat([self.eval()(Inputs(*batch).to(device_of(self))) for batch in batches])
        dementia = logits.double().cpu().sigmoid().numpy()
        return np.stack([1 - dementia, dementia], axis=1)
