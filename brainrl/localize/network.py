"""The Q-network of a box agent."""

from itertools import pairwise
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from brainrl.localize.environment import EnvironmentSettings
from brainrl.localize.views import view_axes
from brainrl.presets import Settings
from brainrl.rl.heads import QHead


class NetworkSettings(Settings):
    """`average` pooling is the paper's, and forgets where the lesion lies.

    `profiles` keeps each feature's maximum along every row and column, which tells where a lesion ends.
    """

    pooling: Literal["profiles", "average"] = "profiles"
    widths: list[PositiveInt] = Field([16, 32, 32], min_length=1, max_length=4)
    hidden: list[PositiveInt] = Field([192, 256, 256], min_length=2)
    dueling: bool = True
    in_parts: bool = True


class BoxNet(nn.Module):
    """The views share their convolutions and first dense layer."""

    def __init__(self, settings: NetworkSettings, environment: EnvironmentSettings) -> None:
        super().__init__()
        self.profiles = settings.pooling == "profiles"
        layers: list[nn.Module] = []
        for level, (inputs, outputs) in enumerate(pairwise([environment.views.channels, *settings.widths])):
            if level and self.profiles:
                layers.append(nn.Conv2d(inputs, outputs, 3, padding=level, dilation=level))
            else:
                layers.append(nn.Conv2d(inputs, outputs, 4, stride=2, padding=1))
            layers.append(nn.ReLU())
        self.convolutions = nn.Sequential(*layers)
        pooled = settings.widths[-1] * (environment.views.pixels if self.profiles else 1)
        self.per_view = nn.Sequential(nn.Linear(pooled, settings.hidden[0]), nn.ReLU())
        joined = settings.hidden[0] * len(view_axes(environment.dimensions)) + environment.context_size
        self.dense = nn.Sequential(
            *(
                part
                for sizes in pairwise([joined, *settings.hidden[1:]])
                for part in (nn.Linear(*sizes), nn.SiLU())
            )
        )
        self.head = QHead(
            settings.hidden[-1], len(environment.action_set), settings.dueling, settings.in_parts
        )

    def feature_maps(self, views: Tensor) -> Tensor:
        """[batch * view, feature, rows, columns]: the layer that Grad-CAM explains."""
        maps: Tensor = self.convolutions(views.flatten(0, 1).contiguous(memory_format=torch.channels_last))
        return maps

    def decide(self, maps: Tensor, context: Tensor) -> Tensor:
        if self.profiles:
            side = maps.shape[-1]
            strips = [nn.functional.max_pool2d(maps, kernel) for kernel in ((1, side), (side, 1))]
            pooled = torch.cat([strip.movedim(1, -1).flatten(1) for strip in strips], dim=1)
        else:
            pooled = maps.mean(dim=(2, 3))
        features = self.per_view(pooled).reshape(len(context), -1)
        outputs: Tensor = self.head(self.dense(torch.cat([features, context.to(features.dtype)], dim=1)))
        return outputs

    def forward(self, views: Tensor, context: Tensor) -> Tensor:
        return self.decide(self.feature_maps(views), context)
