"""The evidence network: a small U-Net that maps how likely each voxel is to be the target."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from brainrl.devices import device_of, fast_precision, has_fast_bfloat16
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.sequences import SEQUENCES
from brainrl.presets import Settings
from brainrl.rl.optimizer import OptimizerName


class EvidenceSettings(Settings):
    """The last `settling_share` of the steps uses larger patches and inference's fixed normalization."""

    widths: list[PositiveInt] = Field([32, 64, 96, 128], min_length=2, max_length=4)
    steps: int = Field(12000, ge=0)
    optimizer: OptimizerName = "muon"
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = Field(0.05, ge=0)
    batch: PositiveInt = 4
    patch_mm: int = Field(64, gt=0, multiple_of=16)
    synthetic_lesions: bool = True
    empty_case_share: float = Field(0.08, ge=0, le=1, description="Patches from cases without the target")
    settling_share: float = Field(0.12, ge=0, le=1)
    settling_patch_mm: int = Field(80, gt=0, multiple_of=16)


def per_axis(size: int, is_2d: bool) -> tuple[int, int, int]:
    """A kernel, stride or patch. A 2D image is one coronal slice, and is one voxel deep."""
    return size, 1 if is_2d else size, size


def convolution(
    inputs: int, outputs: int, kernel: int, stride: int, is_2d: bool, bias: bool = True
) -> nn.Conv3d:
    x, y, z = ((length - 1) // 2 for length in per_axis(kernel, is_2d))
    return nn.Conv3d(inputs, outputs, per_axis(kernel, is_2d), per_axis(stride, is_2d), (x, y, z), bias=bias)


def through_unet(
    features: Tensor, down: Iterable[nn.Module], narrow: nn.ModuleList, up: nn.ModuleList, is_2d: bool
) -> Tensor:
    """Down through every stage; then, from the coarsest level, narrow, double, add the skip, and go `up`."""
    skips = []
    for stage in down:
        skips.append(features := stage(features))
    for level in reversed(range(len(up))):
        doubled = functional.interpolate(
            narrow[level](features), scale_factor=tuple(map(float, per_axis(2, is_2d)))
        )
        features = up[level](doubled.add_(skips[level]))
    return features


class _Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, is_2d: bool, kernel: int = 3, stride: int = 1) -> None:
        weights = convolution(inputs, outputs, kernel, stride, is_2d, bias=False)
        super().__init__(weights, nn.BatchNorm3d(outputs, momentum=0.02), nn.ReLU(inplace=True))

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features)
        # A fixed normalization folds into the weights, which saves a pass over the whole volume.
        layer, norm, _ = cast(tuple[Any, Any, Any], self)
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = layer.weight * gain.view(-1, 1, 1, 1, 1), norm.bias - norm.running_mean * gain
        return functional.conv3d(features, weight, bias, layer.stride, layer.padding).relu_()


class EvidenceNet(nn.Module):
    """Reads `sequences` and the brain mask, and gives logits for the first of `REGIONS`, all at 1 mm.

    It works at 2 mm and coarser, which is what makes it fast. The head predicts each cell's voxels.
    """

    def __init__(
        self,
        widths: Sequence[int],
        sequences: Sequence[str] = SEQUENCES,
        regions: int = len(REGIONS),
        is_2d: bool = False,
    ) -> None:
        super().__init__()
        self.channels = [SEQUENCES.index(name) for name in sequences]
        self.regions, self.is_2d, self.strides = regions, is_2d, per_axis(2 ** len(widths), is_2d)
        self.down = nn.ModuleList(
            nn.Sequential(
                _Layer(inputs, outputs, is_2d, 2 if level else 4, stride=2),
                *(_Layer(outputs, outputs, is_2d) for _ in range(1 if level < 2 else 2)),
            )
            for level, (inputs, outputs) in enumerate(pairwise([len(sequences) + 1, *widths]))
        )
        self.narrow = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(_Layer(width, width, is_2d) for width in widths[:-1])
        self.head = nn.Conv3d(widths[0], regions * math.prod(per_axis(2, is_2d)), 1)
        self.head.bias.data.fill_(-3.0)  # type: ignore[union-attr]
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, features: Tensor) -> Tensor:
        shape = features.shape[2:]
        features = through_unet(features, self.down, self.narrow, self.up, self.is_2d)
        cells = self.head(features).unflatten(1, (self.regions, *per_axis(2, self.is_2d)))
        return cells.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(len(cells), self.regions, *shape)

    @torch.inference_mode()
    def probabilities(self, image: np.ndarray, brain: np.ndarray) -> np.ndarray:
        """float32 [region, x, y, z] for a prepared image [x, y, z, sequence], zero outside the brain."""
        device, (x, y, z) = device_of(self), brain.shape
        inside = torch.from_numpy(np.ascontiguousarray(brain)).to(device)
        padded_shape = [
            -(-length // stride) * stride for length, stride in zip(brain.shape, self.strides, strict=True)
        ]
        precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        inputs = torch.zeros((1, *padded_shape, len(self.channels) + 1), dtype=precision, device=device)
        sequences = torch.from_numpy(image).unbind(-1)
        for channel, values in enumerate([*(sequences[index] for index in self.channels), inside]):
            inputs[0, :x, :y, :z, channel] = values
        with fast_precision(device):
            logits = self.eval()(inputs.movedim(-1, 1))
        return logits[0, :, :x, :y, :z].float().sigmoid_().masked_fill_(~inside, 0).cpu().numpy()
