"""The dual-tree complex wavelet transform (Kingsbury 2001), in any number of dimensions and for any size.

Along an axis, even samples belong to one tree and odd samples to the other. Each level is one matrix per
axis, with the mirrored borders folded in: at the sizes of MR images a matrix product beats a convolution.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
import torch

# Kingsbury's near-symmetric (5, 7)-tap pair for the first level, and 14-tap quarter-shift filter below it.
_ANALYSIS_LOW = np.array([-1, 5, 12, 5, -1]) / 20
_SYNTHESIS_LOW = np.array([-3, -15, 73, 170, 73, -15, -3]) / 280
_QUARTER_SHIFT = np.array([
    0.00325314, -0.00388321, 0.03466035, -0.03887280, -0.11720389, 0.27529538, 0.75614564,
    0.56881042, 0.01186609, -0.10671180, 0.02382538, 0.01702522, -0.00543948, -0.00455690,
])  # fmt: skip


@dataclass(frozen=True, eq=False)
class Pyramid:
    """`details[level]` is [band, direction, real or imaginary, *cells], finest level first.

    A band is high-pass along some axes, the last band along all. A cell of level n spans 2 ** (n + 1) samples
    of the image, which is mirrored at its far ends until every level divides it. `shape` is the image's own.
    """

    lowpass: torch.Tensor
    details: list[torch.Tensor]
    shape: tuple[int, ...]


def transform(image: torch.Tensor, levels: int) -> Pyramid:
    """6 oriented complex sub-bands per level in 2D, and 28 in 3D."""
    dimensions, lowpass, details = image.ndim, image, []
    for level in range(levels):
        matrices = [_bank(size, level, levels)[0] for size in image.shape]
        split = _along_axes(lowpass, matrices)
        cells = [size // 4 for size in split.shape]
        # Each axis runs over (low or high, tree, cell).
        split = split.reshape([n for count in cells for n in (2, 2, count)])
        split = split.permute(_grouped(dimensions, 3)).reshape(2**dimensions, 2**dimensions, -1)
        oriented = _trees_to_complex(dimensions).to(image) @ split[1:]
        details.append(oriented.reshape(len(oriented), -1, 2, *cells))
        lowpass = split[0].reshape([2] * dimensions + cells).permute(_interleaved(dimensions, 2))
        lowpass = lowpass.reshape([2 * count for count in cells])
    return Pyramid(lowpass, details, tuple(image.shape))


def inverse(pyramid: Pyramid) -> torch.Tensor:
    image, dimensions, levels = pyramid.lowpass, len(pyramid.shape), len(pyramid.details)
    for level, detail in reversed(list(enumerate(pyramid.details))):
        cells = list(detail.shape[3:])
        lowpass = image.reshape([n for count in cells for n in (2, count)]).permute(_grouped(dimensions, 2))
        trees = _trees_to_complex(dimensions).to(image).T @ detail.reshape(len(detail), 2**dimensions, -1)
        split = torch.cat([lowpass.reshape(1, 2**dimensions, -1), trees])
        split = split.reshape([2] * 2 * dimensions + cells).permute(_interleaved(dimensions, 3))
        matrices = [_bank(size, level, levels)[1] for size in pyramid.shape]
        image = _along_axes(split.reshape([4 * count for count in cells]), matrices)
    return image


@functools.cache
def noise_power(dimensions: int, level: int) -> torch.Tensor:
    """The mean square of each band's real and imaginary parts, for white noise of variance 1."""
    size = 2 ** (level + 6)
    filters = _bank(size, 0, level + 1)[0]
    for deeper in range(1, level + 1):
        filters = _bank(size, deeper, level + 1)[0] @ filters[: len(filters) // 2]
    low_and_high = filters.square().sum(dim=1).reshape(2, -1).median(dim=1).values
    return functools.reduce(torch.kron, [low_and_high] * dimensions)[1:].float()


def _along_axes(tensor: torch.Tensor, matrices: list[torch.Tensor]) -> torch.Tensor:
    # Contracting the first axis and appending the result cycles through the axes without a copy.
    for matrix in matrices:
        tensor = (tensor.reshape(len(tensor), -1).T @ matrix.to(tensor).T).reshape(*tensor.shape[1:], -1)
    return tensor


def _grouped(dimensions: int, parts: int) -> list[int]:
    """The permutation from (a0, b0, a1, b1, ...) to (a0, a1, ..., b0, b1, ...)."""
    return [axis * parts + part for part in range(parts) for axis in range(dimensions)]


def _interleaved(dimensions: int, parts: int) -> list[int]:
    return np.argsort(_grouped(dimensions, parts)).tolist()


@functools.cache
def _trees_to_complex(dimensions: int) -> torch.Tensor:
    """The orthogonal map from the trees' coefficients to the real and imaginary part of each direction."""
    rows = []
    for signs in itertools.product((1, -1), repeat=dimensions - 1):
        wavelet = functools.reduce(np.kron, [np.array([1, 1j * sign]) for sign in (1, *signs)])
        rows += [wavelet.real, wavelet.imag]
    return torch.from_numpy(np.array(rows) / math.sqrt(2 ** (dimensions - 1)))


@functools.lru_cache(maxsize=64)
def _bank(size: int, level: int, levels: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The analysis and synthesis matrices of one level, for an image axis of `size` samples."""
    padded = -(-size // 2**levels) * 2**levels
    if level == 0:
        order = np.arange(padded).reshape(-1, 2).T.ravel()
        analysis = [_filtering(taps, order, padded) for taps in (_ANALYSIS_LOW, _highpass(_SYNTHESIS_LOW))]
        synthesis = [
            _filtering(taps, np.arange(padded), padded)[:size, order]
            for taps in (_SYNTHESIS_LOW, _highpass(_ANALYSIS_LOW))
        ]
        padding = _filtering(np.ones(1), np.arange(padded), size)
        return torch.from_numpy(np.vstack(analysis) @ padding), torch.from_numpy(np.hstack(synthesis))
    orthogonal = torch.from_numpy(_quarter_shift_bank(padded >> (level - 1)))
    return orthogonal, orthogonal.T


def _quarter_shift_bank(length: int) -> np.ndarray:
    """Each tree filters its own samples. A mirror hands them to the other, whose filter is reversed."""
    low, starts = _QUARTER_SHIFT, np.arange(0, length, 4)
    high = low[::-1] * (-1) ** np.arange(len(low))
    rows = [
        _filtering(taps[::-1] if tree else taps, starts + 2 + tree, length, step=2)
        for taps in (low, high)
        for tree in (0, 1)
    ]
    # Swapping the high-pass trees makes each direction mean what it does at the first level.
    matrix = np.vstack([rows[0], rows[1], rows[3], rows[2]])
    return matrix[:, np.arange(length).reshape(-1, 2).T.ravel()]


def _highpass(low: np.ndarray) -> np.ndarray:
    return low * (-1.0) ** (np.arange(len(low)) - len(low) // 2)


def _filtering(taps: np.ndarray, centers: np.ndarray, length: int, step: int = 1) -> np.ndarray:
    """One row per center: `taps` laid on every `step`th sample of a signal that is mirrored at both ends."""
    positions = (centers[:, None] + step * (np.arange(len(taps)) - len(taps) // 2)) % (2 * length)
    matrix = np.zeros((len(centers), length))
    np.add.at(
        matrix, (np.arange(len(centers))[:, None], np.minimum(positions, 2 * length - 1 - positions)), taps
    )
    return matrix
