"""Small neighborhood filters over the last axes of a tensor."""

import torch


def neighbor_sum(tensor: torch.Tensor, axis: int) -> torch.Tensor:
    """Each sample's two neighbors along `axis`, added up. A border sample stands in for its missing one."""
    size = tensor.shape[axis]
    padded = torch.cat([tensor.narrow(axis, 0, 1), tensor, tensor.narrow(axis, size - 1, 1)], axis)
    return padded.narrow(axis, 0, size) + padded.narrow(axis, 2, size)


def local_mean(tensor: torch.Tensor, dimensions: int) -> torch.Tensor:
    """The mean over 3 samples along each of the last `dimensions` axes."""
    for axis in range(-dimensions, 0):
        tensor = neighbor_sum(tensor, axis).add_(tensor)
    return tensor.div_(3**dimensions)


def enlarged(tensor: torch.Tensor, shape: tuple[int, ...], factor: int = 2) -> torch.Tensor:
    """The last axes with every sample repeated `factor` times, cut to `shape`."""
    for axis in range(-1, -len(shape) - 1, -1):
        tensor = tensor.repeat_interleave(factor, axis).narrow(axis, 0, shape[axis])
    return tensor
