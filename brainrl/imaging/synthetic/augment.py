"""Random variants of a training case: in shape, in intensity, and in how it was acquired."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from nibabel.eulerangles import euler2mat
from pydantic import Field
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import as_slices
from brainrl.imaging.labels import BRAIN, WHOLE, tissue_levels
from brainrl.imaging.preparing.prepare import LEVELS_PER_SIGMA, Z_LIMIT, quantized
from brainrl.imaging.reference import WHOLE_ONLY
from brainrl.imaging.sequences import SEQUENCES
from brainrl.presets import Settings

_NOISE_BANK = 2**23


class Augmentation(Settings):
    """Fields named `*_chance` are probabilities; the others are the largest change.

    Warping takes nearest voxels, which is ten times faster than `interpolate`, but roughens thin shapes.
    """

    flip_chance: tuple[float, float, float] = (0.5, 0.2, 0.2)
    warp_chance: float = Field(0.6, ge=0, le=1)
    rotation_degrees: float = Field(20, ge=0)
    scale: float = Field(1.3, ge=1)
    interpolate: bool = False
    elastic_chance: float = Field(0.15, ge=0, le=1)
    elastic_mm: float = Field(4, ge=0)
    intensity: float = Field(0.25, ge=0)
    bias_chance: float = Field(0.25, ge=0, le=1)
    flat_contrast_chance: float = Field(0.2, ge=0, le=1)
    noise_sigma: float = Field(0.3, ge=0)
    thick_slice_chance: float = Field(0.12, ge=0, le=1)
    loose_mask_chance: float = Field(0.12, ge=0, le=1)


@dataclass(frozen=True, eq=False)
class PackedCase:
    """`voxels` is int8 [x, y, z, channel]: the four sequences, then the tissue level of `regions`."""

    voxels: np.ndarray
    sequences: tuple[str, ...]
    outlined: bool
    regions: tuple[str, ...]

    @classmethod
    def of(cls, case: LabelledCase) -> "PackedCase":
        if case.regions == WHOLE_ONLY:
            tissue = np.maximum((case.labels > 0) * np.int8(WHOLE), case.study.brain)
        else:
            tissue = tissue_levels(case.labels, case.study.brain).view(np.int8)
        voxels = np.concatenate([quantized(case.study.image), tissue[..., None]], axis=-1)
        # Samples beyond the edge repeat the edge, so that must be background.
        padding = [(int(length > 1),) * 2 for length in tissue.shape]
        return cls(np.pad(voxels, [*padding, (0, 0)]), case.study.sequences, case.outlined, case.regions)

    @property
    def tissue(self) -> np.ndarray:
        return self.voxels[..., -1]

    @cached_property
    def brain_points(self) -> np.ndarray:
        return np.argwhere(self.tissue[::4, ::4, ::4] >= BRAIN) * 4

    @cached_property
    def target_points(self) -> np.ndarray:
        return np.argwhere(self.tissue[::2, ::2, ::2] >= WHOLE) * 2


def warped(
    case: PackedCase,
    center: np.ndarray,
    shape: tuple[int, ...],
    settings: Augmentation,
    rng: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """A flipped, turned, scaled and bent region around `center`: image [sequence, x, y, z], and tissue."""
    matrix = np.diag(np.where(rng.random(3) < settings.flip_chance, -1.0, 1.0))
    # A turned box is no longer the box that the reader drew.
    bend = case.outlined and rng.random() < settings.warp_chance
    if bend:
        angles = rng.uniform(-1, 1, 3) * settings.rotation_degrees
        angles *= (0, 1, 0) if shape[1] == 1 else 1  # A coronal slice turns in its own plane.
        zoom = settings.scale ** (rng.uniform(-0.75, 0.75) + rng.uniform(-0.25, 0.25, 3))
        matrix = euler2mat(*np.radians(angles[::-1])) @ matrix * zoom
    elastic = bend and rng.random() < settings.elastic_chance
    x, y, z = (torch.arange(n, dtype=torch.float32) - n // 2 for n in shape)
    positions = []
    for row, middle, length in zip(matrix, np.rint(center), case.tissue.shape, strict=True):
        position = (x * row[0] + middle)[:, None, None] + (y * row[1])[:, None] + z * row[2]
        if elastic:
            position += _smooth_field(shape, 24, rng) * settings.elastic_mm
        positions.append(position.clamp_(0, length - 1))
    return (_interpolated if bend and settings.interpolate else _nearest)(case, positions)


def _nearest(case: PackedCase, positions: list[Tensor]) -> tuple[Tensor, Tensor]:
    index = torch.zeros(positions[0].shape, dtype=torch.int32)
    for position, length in zip(positions, case.tissue.shape, strict=True):
        index = index * length + position.round_().int()
    voxels = case.voxels.reshape(-1, case.voxels.shape[-1]).take(index.numpy(), axis=0)
    channels = torch.from_numpy(np.ascontiguousarray(np.moveaxis(voxels, -1, 0)))
    return channels[:-1].float().div_(LEVELS_PER_SIGMA), channels[-1]


def _interpolated(case: PackedCase, positions: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The tissue level is interpolated too, which is sound for a mask with one label."""
    bounds = np.array([(int(one.min()), int(one.max()) + 2) for one in positions]).T
    present = [SEQUENCES.index(name) for name in case.sequences]
    part = case.voxels[as_slices(bounds)]
    source = torch.from_numpy(np.stack([part[..., channel] for channel in (*present, -1)], dtype=np.float32))
    unit = [
        (position - low) * (2 / max(length - 1, 1)) - 1
        for position, low, length in zip(positions, bounds[0].tolist(), part.shape, strict=False)
    ]
    sampled = functional.grid_sample(source[None], torch.stack(unit[::-1], -1)[None], align_corners=True)[0]
    image = torch.zeros((len(SEQUENCES), *positions[0].shape))
    image[present] = sampled[:-1] / LEVELS_PER_SIGMA
    return image, sampled[-1].round().to(torch.int8)


def loosen_mask(image: Tensor, tissue: Tensor, rng: np.random.Generator) -> None:
    """Imitate, in place, a brain mask that takes in some dura, bone and marrow."""
    reach = _smooth_field(tissue.shape, 24, rng) * 3 + rng.uniform(0, 4)
    inside = tissue.numpy() >= BRAIN
    brightness = torch.zeros(len(image), 1)
    texture = _smooth_field(tissue.shape, 8, rng)
    for depth_mm in range(1, 7):
        grown = ndimage.binary_dilation(inside)
        shell = torch.from_numpy(grown & ~inside) & (reach >= depth_mm)
        if depth_mm % 2:
            brightness = torch.from_numpy(rng.uniform(-3.5, 3, brightness.shape).astype(np.float32))
        image[:, shell] = brightness + 1.5 * texture[shell]
        tissue[shell], inside = BRAIN, grown


def reacquired(channel: Tensor, brain: Tensor, settings: Augmentation, rng: np.random.Generator) -> Tensor:
    """One z-scored sequence as another scanner might have shown it."""
    gain, offset, curve = rng.uniform(-1, 1, 3) * settings.intensity
    if rng.random() < 0.3:
        channel = channel + curve * channel.abs()
    if rng.random() < settings.flat_contrast_chance:
        # Spin-echo scans show little difference between gray and white matter, which looks like edema.
        channel = channel - rng.uniform(0.4, 1.0) * torch.tanh(channel / 1.5)
    channel = channel * float(np.exp(gain)) + offset
    if rng.random() < settings.bias_chance:
        # A coil's bias multiplies the raw signal, whose zero lies about four deviations below the mean.
        channel += (channel + 4) * _smooth_field(channel.shape, 64, rng) * (settings.intensity / 2)
    if rng.random() < settings.thick_slice_chance:
        channel = _thick_slices(channel * brain, rng)
    noise = _noise_bank(max(_NOISE_BANK, 1 << channel.numel().bit_length()))
    start = rng.integers(len(noise) - channel.numel())
    sigma = settings.noise_sigma * rng.random() ** 2
    channel = channel.add(noise[start : start + channel.numel()].view(channel.shape), alpha=sigma)
    return channel.clamp_(-Z_LIMIT, Z_LIMIT).mul_(brain)


def _thick_slices(channel: Tensor, rng: np.random.Generator) -> Tensor:
    axis, thickness_mm = rng.choice(3, p=(0.15, 0.15, 0.7)), rng.uniform(2, 6.5)
    identity = torch.eye(channel.shape[axis])[None]
    slices = functional.adaptive_avg_pool1d(identity, max(1, round(channel.shape[axis] / thickness_mm)))
    blur = functional.interpolate(slices, channel.shape[axis], mode="linear")[0]
    return (channel.movedim(axis, -1) @ blur).movedim(-1, axis)


def _smooth_field(shape: tuple[int, ...], cell_mm: int, rng: np.random.Generator) -> Tensor:
    knots = torch.from_numpy(rng.uniform(-1, 1, [n // cell_mm + 2 for n in shape]).astype(np.float32))
    return functional.interpolate(knots[None, None], tuple(shape), mode="trilinear", align_corners=True)[0, 0]


@cache
def _noise_bank(length: int) -> Tensor:
    """Drawing fresh noise for every patch would cost more than all other augmentation."""
    return torch.from_numpy(np.random.default_rng(0).standard_normal(length, np.float32))
