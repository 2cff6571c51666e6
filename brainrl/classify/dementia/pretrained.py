"""The paper's AlexNet baseline, with any pretrained image network: its features of the crops."""

import numpy as np
import torch
from torch.nn import functional

from brainrl.classify.dementia.networks import Inputs
from brainrl.classify.dementia.samples import INTENSITY
from brainrl.errors import InputError

_PIXELS = 224
_IMAGENET_MEAN, _IMAGENET_SPREAD = 0.45, 0.225


class PretrainedFeatures:
    """`name` is a folder, or a model on Hugging Face to download. No image leaves the machine."""

    def __init__(self, name: str) -> None:
        try:
            from transformers import AutoModel
        except ModuleNotFoundError as error:
            raise InputError(
                "--pretrained needs transformers: install BrainRL with its `pretrained` extra"
            ) from error
        try:
            self.network = AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            ).eval()
        except ImportError as error:
            raise InputError("--pretrained needs a newer torch, or an older transformers") from error
        except (OSError, ValueError) as error:
            raise InputError(
                "no pretrained network could be read or downloaded by this name", about=name
            ) from error
        if self.network.main_input_name != "pixel_values":
            raise InputError("not a network for images", about=name)

    @torch.inference_mode()
    def of(self, inputs: Inputs) -> np.ndarray:
        """[person, feature], from the middle coronal plane of each crop, averaged over the sides."""
        rows = []
        for crops in inputs.crops[:, :, INTENSITY, :, inputs.crops.shape[4] // 2]:
            upright = functional.interpolate(crops.mT.flip(1)[:, None], _PIXELS, mode="bilinear")
            pixels = ((upright - _IMAGENET_MEAN) / _IMAGENET_SPREAD).expand(-1, 3, -1, -1)
            rows.append(self.network(pixel_values=pixels).pooler_output.flatten(1).mean(dim=0).numpy())
        return np.array(rows)
