"""The dementia paper's branch of ROI Net, Global Net and Fusion Net, and its pretrained baseline."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from brainrl.errors import InputError
from brainrl.nets.evidence import convolution, per_axis

_PIXELS = 224
_IMAGENET_MEAN, _IMAGENET_SPREAD = 0.45, 0.225


class FlattenedBranch(nn.Module):
    """ROI Net's and Global Net's three convolutions and two dense layers. It reads the first channel."""

    def __init__(self, shape: tuple[int, ...], outputs: int, is_2d: bool) -> None:
        super().__init__()
        self.outputs, self.pool = outputs, nn.MaxPool3d(per_axis(2, is_2d), ceil_mode=True)
        self.convolutions = nn.Sequential(
            *(convolution(1, 32, 5, 2, is_2d), nn.LeakyReLU(), self.pool),
            *(convolution(32, 64, 5, 1, is_2d), nn.LeakyReLU(), nn.MaxPool3d((2, 1, 2), ceil_mode=True)),
            *(convolution(64, 64, 3, 2, is_2d), nn.LeakyReLU()),
        )
        size = self.pool(self.convolutions(torch.zeros(1, 1, *shape))).numel()
        self.dense = nn.Sequential(nn.Linear(size, 256), nn.ReLU(), nn.Linear(256, outputs), nn.Sigmoid())

    def maps(self, pictures: Tensor) -> list[Tensor]:
        return [self.convolutions(4 * pictures[:, :1] - 2)]

    def features(self, maps: list[Tensor]) -> Tensor:
        return self.dense(self.pool(maps[0]).flatten(1)) - 0.5


class PretrainedFeatures:
    """The AlexNet baseline, with any image network: a folder, or a name on Hugging Face to download.

    No image leaves the machine.
    """

    def __init__(self, name: str) -> None:
        try:
            from transformers import AutoModel
        except ModuleNotFoundError as error:
            text = "--pretrained needs transformers: install BrainRL with its `pretrained` extra"
            raise InputError(text) from error
        try:
            self.network = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        except ImportError as error:
            raise InputError("--pretrained needs a newer torch, or an older transformers") from error
        except (OSError, ValueError) as error:
            text = "no pretrained network could be read or downloaded by this name"
            raise InputError(text, about=name) from error
        if self.network.eval().main_input_name != "pixel_values":
            raise InputError("not a network for images", about=name)

    @torch.inference_mode()
    def of(self, crops: Tensor) -> np.ndarray:
        """[person, feature], the sides' mean. Reads the middle coronal plane of [person, side, x, y, z]."""
        rows = []
        for planes in crops[:, :, :, crops.shape[3] // 2]:
            upright = functional.interpolate(planes.mT.flip(1)[:, None], _PIXELS, mode="bilinear")
            pixels = ((upright - _IMAGENET_MEAN) / _IMAGENET_SPREAD).expand(-1, 3, -1, -1)
            rows.append(self.network(pixel_values=pixels).pooler_output.flatten(1).mean(dim=0).numpy())
        return np.array(rows)
