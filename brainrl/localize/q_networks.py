"""The Q-networks of box agents. They read [batch, view, channel, row, column] pictures and a context."""

from itertools import pairwise
from typing import Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from brainrl.localize.actions import STOP
from brainrl.localize.environment import EnvironmentSettings
from brainrl.localize.views import BOX_CHANNEL, LOG_ODDS_CHANNEL, view_axes
from brainrl.presets import Settings
from brainrl.rl.heads import POTENTIAL, QHead


class NetworkSettings(Settings):
    """`pooled` and `flattened` are the papers' networks. `faces` needs evidence, and two hidden layers."""

    kind: Literal["faces", "pooled", "flattened"] = "faces"
    widths: tuple[PositiveInt, ...] = Field((16,), min_length=1, max_length=4)
    hidden: tuple[PositiveInt, ...] = Field((192, 128, 128), min_length=1)
    dueling: bool = False

    @model_validator(mode="after")
    def _is_deep_enough(self) -> Self:
        if self.kind == "faces" and len(self.hidden) < 2:
            raise ValueError("the faces network needs two or more hidden layers")
        return self


class BoxNet(nn.Module):
    def feature_maps(self, views: Tensor) -> list[Tensor]:
        """What Grad-CAM explains: [batch * view, feature, row, column] maps, at one or more resolutions."""
        raise NotImplementedError

    def decide(self, maps: list[Tensor], views: Tensor, context: Tensor) -> Tensor:
        """Action values. Nothing of the image reaches them except through `maps`."""
        raise NotImplementedError

    def forward(self, views: Tensor, context: Tensor) -> Tensor:
        return self.decide(self.feature_maps(views), views, context)


def box_network(settings: NetworkSettings, environment: EnvironmentSettings) -> BoxNet:
    return (FaceNet if settings.kind == "faces" else PooledNet)(settings, environment)


def _dense(*sizes: int) -> nn.Sequential:
    return nn.Sequential(*(part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())))


class PooledNet(BoxNet):
    """Convolutions, then dense layers. Between them, global pooling forgets where the lesion lies."""

    def __init__(self, settings: NetworkSettings, environment: EnvironmentSettings) -> None:
        super().__init__()
        widths = pairwise([environment.views.channels, *settings.widths])
        layers = (part for pair in widths for part in (nn.Conv2d(*pair, 4, stride=2, padding=1), nn.ReLU()))
        self.convolutions = nn.Sequential(*layers)
        self.cells = 1 if settings.kind == "pooled" else environment.views.pixels >> len(settings.widths)
        pooled = settings.widths[-1] * self.cells**2 * len(view_axes(environment.dimensions))
        self.dense = _dense(pooled + environment.context_size, *settings.hidden)
        self.head = QHead(settings.hidden[-1], len(environment.action_set), settings.dueling)

    def feature_maps(self, views: Tensor) -> list[Tensor]:
        return [self.convolutions(views.flatten(0, 1))]

    def decide(self, maps: list[Tensor], views: Tensor, context: Tensor) -> Tensor:
        pooled = (maps[0].mean(dim=(2, 3)) if self.cells == 1 else maps[0]).reshape(len(context), -1)
        return self.head(self.dense(torch.cat([pooled, context.to(pooled.dtype)], dim=1)))


class FaceNet(BoxNet):
    """One small network judges each face of the box, from the features' profile along that face's axis.

    Every face of every box teaches the same weights, so it learns several times faster than a network
    with an output of its own for each face.
    """

    def __init__(self, settings: NetworkSettings, environment: EnvironmentSettings) -> None:
        super().__init__()
        views, actions, self.dimensions = environment.views, environment.action_set, environment.dimensions
        self.margin_share = views.margin_share / (1 + 2 * views.margin_share)
        self.convolution = nn.Conv2d(views.channels, settings.widths[0], 4, stride=2, padding=1, bias=False)
        profile = views.pixels * (settings.widths[0] + 2 * (BOX_CHANNEL - LOG_ODDS_CHANNEL) + 1)
        self.geometry = environment.geometry
        self.face = _dense(profile + self.geometry, *settings.hidden[:-1])
        self.box = _dense(2 * settings.hidden[-2] + environment.context_size, settings.hidden[-1])
        self.face_in_box = _dense(settings.hidden[-2] + settings.hidden[-1], settings.hidden[-1])
        self.face_head = QHead(settings.hidden[-1], actions.per_face, settings.dueling, in_parts=True)
        self.box_head = QHead(settings.hidden[-1], actions.of_whole_box, settings.dueling, in_parts=True)

    def feature_maps(self, views: Tensor) -> list[Tensor]:
        pictures = views.flatten(0, 1)
        evidence = pictures[:, LOG_ODDS_CHANNEL:BOX_CHANNEL].contiguous()
        learned = self.convolution(pictures).relu()
        # The image counts only where there is some evidence: with few patients, the rest is memorized.
        return [evidence, learned * functional.avg_pool2d(evidence[:, :1], 2).to(learned.dtype)]

    def decide(self, maps: list[Tensor], views: Tensor, context: Tensor) -> Tensor:
        count, box = len(views), views[:, :, BOX_CHANNEL].flatten(0, 1)
        by_axis: list[list[Tensor]] = [[] for _ in range(self.dimensions)]
        for along, across in enumerate((3, 2)):
            profiles = [*(self._profile(one, across) for one in maps), box.amax(dim=across - 1)[:, None]]
            from_low = torch.cat([profile.flatten(1) for profile in profiles], dim=1)
            # Each face reads its axis from the outside in, so low and high faces look alike.
            from_high = torch.cat([profile.flip(2).flatten(1) for profile in profiles], dim=1)
            by_view = torch.stack([from_low, from_high], dim=1).unflatten(0, (count, -1)).unbind(1)
            for axes, seen in zip(view_axes(self.dimensions), by_view, strict=True):
                by_axis[axes[along]].append(seen)
        inputs = torch.cat([sum(seen[1:], seen[0]) / len(seen) for seen in by_axis], dim=1)
        if self.geometry:
            log_sizes = context[:, self.dimensions : 2 * self.dimensions].repeat_interleave(2, dim=1)
            inputs = torch.cat([inputs, log_sizes[..., None]], dim=2)
        faces = self.face(inputs)
        whole = self.box(torch.cat([faces.mean(dim=1), faces.amax(dim=1), context.to(faces.dtype)], dim=1))
        faces = self.face_in_box(torch.cat([faces, whole[:, None].expand(-1, faces.shape[1], -1)], dim=2))
        of_box, of_faces = self.box_head(whole), self.face_head(faces.flatten(0, 1))
        values = torch.cat([of_box, of_faces.reshape(count, -1, of_box.shape[2])], dim=1)
        # Stopping changes nothing and has no future, so it is worth the box's potential exactly.
        values[:, STOP] = 0
        return torch.cat(
            [values[..., :POTENTIAL], of_box[:, :1, POTENTIAL:].expand(-1, values.shape[1], -1)], dim=2
        )

    def _profile(self, maps: Tensor, across: int) -> Tensor:
        """[picture, feature, position]: each feature's maximum and mean across the width of the box."""
        margin = round(maps.shape[across] * self.margin_share)
        inside = maps.narrow(across, margin, maps.shape[across] - 2 * margin)
        return torch.cat([inside.amax(dim=across), inside.mean(dim=across)], dim=1)
