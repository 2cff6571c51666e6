"""The evidence network: a small 3D U-Net that maps how likely each voxel is to be tumor."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from brainrl.imaging.labels import REGIONS
from brainrl.imaging.sequences import SEQUENCES
from brainrl.presets import Settings
from brainrl.rl.devices import device_of, fast_precision, has_fast_bfloat16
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
    settling_share: float = Field(0.12, ge=0, le=1)
    settling_patch_mm: int = Field(80, gt=0, multiple_of=16)


class _Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        convolution = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        super().__init__(convolution, nn.BatchNorm3d(outputs, momentum=0.02), nn.ReLU(inplace=True))

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features)
        # A fixed normalization folds into the weights, which saves a pass over the whole volume.
        convolution, norm, _ = cast(tuple[Any, Any, Any], self)
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = convolution.weight * gain.view(-1, 1, 1, 1, 1), norm.bias - norm.running_mean * gain
        return functional.conv3d(features, weight, bias, convolution.stride, convolution.padding).relu_()


class EvidenceNet(nn.Module):
    """Reads the four sequences and the brain mask, and gives logits for `REGIONS`, all at 1 mm.

    It works at 2 mm and coarser, which is what makes it fast. The head predicts each cell's eight voxels.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.stride = 2 ** len(widths)
        self.down = nn.ModuleList(
            nn.Sequential(
                _Layer(inputs, outputs, 2 if level else 4, stride=2),
                *(_Layer(outputs, outputs) for _ in range(1 if level < 2 else 2)),
            )
            for level, (inputs, outputs) in enumerate(pairwise([len(SEQUENCES) + 1, *widths]))
        )
        self.narrow = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(_Layer(width, width) for width in widths[:-1])
        self.head = nn.Conv3d(widths[0], len(REGIONS) * 8, 1)
        self.head.bias.data.fill_(-3.0)  # type: ignore[union-attr]
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            features = stage(features)
            skips.append(features)
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.up[level](coarse.add_(skips[level]))
        cells = self.head(features)
        count, _, x, y, z = cells.shape
        voxels = cells.unflatten(1, (len(REGIONS), 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
        return voxels.reshape(count, len(REGIONS), 2 * x, 2 * y, 2 * z)

    @torch.inference_mode()
    def probabilities(self, image: np.ndarray, brain: np.ndarray) -> np.ndarray:
        """float32 [region, x, y, z] for a prepared image [x, y, z, sequence], zero outside the brain."""
        device, (x, y, z) = device_of(self), brain.shape
        inside = torch.from_numpy(np.ascontiguousarray(brain)).to(device)
        padded_shape = [-(-length // self.stride) * self.stride for length in brain.shape]
        precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        inputs = torch.zeros((1, *padded_shape, len(SEQUENCES) + 1), dtype=precision, device=device)
        for channel, values in enumerate([*torch.from_numpy(image).unbind(-1), inside]):
            inputs[0, :x, :y, :z, channel] = values
        with fast_precision(device):
            logits = self.eval()(inputs.movedim(-1, 1))
        return logits[0, :, :x, :y, :z].float().sigmoid_().masked_fill_(~inside, 0).cpu().numpy()
