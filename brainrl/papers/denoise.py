"""Bivariate shrinkage of complex wavelet coefficients (Sendur and Selesnick 2002), then diffusion."""

import math
from dataclasses import replace

import numpy as np
import torch

from brainrl.nets.filters import enlarged, local_mean
from brainrl.papers import dtcwt

LEVELS = 3
_NORMAL_MAD = 0.6745
_DIFFUSION_STEPS = 2
_EDGE_SIGMAS = 0.5


def noise_sigma(image: np.ndarray, inside: np.ndarray) -> float:
    """The standard deviation of white noise within `inside`, from the median finest diagonal detail."""
    detail, valid = image, inside
    for axis in np.flatnonzero(np.array(image.shape) > 2):
        before, center, after = ((slice(None),) * axis + (slice(n, n - 2 or None, 2),) for n in range(3))
        detail = (detail[before] - 2.0 * detail[center] + detail[after]) / math.sqrt(6)
        valid = valid[before] & valid[center] & valid[after]
    if max(image.shape) <= 2 or not valid.any():
        return 0.0
    return float(np.median(np.abs(detail[valid]))) / _NORMAL_MAD


def denoise(image: np.ndarray, sigma: float) -> np.ndarray:
    """`image`, in any number of dimensions, without white noise of standard deviation `sigma`."""
    if sigma == 0:
        return image.astype(np.float32)
    # In units of the noise, float32 holds every power, whatever the scanner's scale.
    scaled = torch.from_numpy(np.ascontiguousarray(image / sigma, np.float32))
    return (diffuse(dtcwt.inverse(shrink(dtcwt.transform(scaled, LEVELS)))) * sigma).numpy()


def shrink(pyramid: dtcwt.Pyramid) -> dtcwt.Pyramid:
    """Shrink each coefficient by how weak it, its parent and its neighbors are, for noise of variance 1."""
    dimensions = len(pyramid.shape)
    powers = []
    for level, detail in enumerate(pyramid.details):
        noise = dtcwt.noise_power(dimensions, level).reshape(-1, *[1] * (dimensions + 1))
        powers.append((detail[:, :, 0].square() + detail[:, :, 1].square()).div_(2 * noise))
    shrunk = []
    for level, (detail, power) in enumerate(zip(pyramid.details, powers, strict=True)):
        signal = local_mean(power, dimensions).sub_(1).clamp_(min=1e-6)
        joint = power + enlarged(powers[level + 1], power.shape[2:]) if level + 1 < len(powers) else power
        gain = 1 - math.sqrt(3) * signal.mul_(joint).rsqrt_()
        shrunk.append(detail * gain.clamp_(min=0)[:, :, None])
    return replace(pyramid, details=shrunk)


def diffuse(image: torch.Tensor) -> torch.Tensor:
    """Perona-Malik diffusion, in units of the noise: steps well under it are leveled, and edges stay."""
    rate = 1 / (4 * image.ndim)
    for _ in range(_DIFFUSION_STEPS):
        result = image.clone()
        for axis, size in enumerate(image.shape):
            step = image.diff(dim=axis)
            flow = step.div_((step / _EDGE_SIGMAS).square_().add_(1))
            result.narrow(axis, 0, size - 1).add_(flow, alpha=rate)
            result.narrow(axis, 1, size - 1).sub_(flow, alpha=rate)
        image = result
    return image
