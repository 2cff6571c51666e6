"""Grad-CAM of the Q-value of the action that an agent took."""

import numpy as np
import torch
from torch.nn import functional

from brainrl.devices import device_of
from brainrl.imaging.geometry import Grid, Volume, as_slices, bounds_size, translation
from brainrl.localize.agent import Agent
from brainrl.localize.views import SearchImage, view_axes
from brainrl.rl.heads import q_values

_STORED_CELLS = 40


def gradcams(agent: Agent, image: SearchImage, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """One map per state, from 0 to 1, over the window that the agent saw. A 2D agent's is one voxel deep."""
    device = device_of(agent)
    views, context = (part.to(device) for part in agent.environment([image]).observe(states))
    with torch.no_grad():
        maps = agent.network.feature_maps(views)
    with torch.enable_grad():
        values = q_values(agent.network.decide([one.requires_grad_() for one in maps], views, context))
        gradients = torch.autograd.grad(values[range(len(states)), actions.tolist()].sum(), maps)
    # Gradients stay per pixel, as in HiResCAM. Evidence inside the box raises a value and evidence outside
    # lowers it, so Grad-CAM's average over the whole view cancels out and leaves most maps empty.
    # They also keep their sign until the features are summed. Without it, any weights redraw the evidence.
    weighted = [
        functional.adaptive_avg_pool2d(gradient * one.detach(), maps[-1].shape[-1]) * one[0, 0].numel()
        for gradient, one in zip(gradients, maps, strict=True)
    ]
    summed = functional.avg_pool2d(torch.cat(weighted, dim=1).sum(dim=1), 3, stride=1, padding=1)
    per_view = summed.relu().unflatten(0, views.shape[:2]).cpu().numpy()
    # A point in the volume is as important as the three views agree it is: their geometric mean.
    volume = np.ones((len(states), 1, 1, 1), np.float32)
    for view, (_, _, depth) in enumerate(view_axes(agent.settings.environment.dimensions)):
        volume = volume * np.expand_dims(per_view[:, view], 1 + depth)
    volume **= 1 / per_view.shape[1]
    return volume / volume.max(axis=(1, 2, 3), keepdims=True).clip(1e-20)


def within_brain(cam: np.ndarray, window: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """The map, from 0 to 1 and zero outside `brain`, in cells fine enough to follow the brain's edge."""
    size = bounds_size(window)
    cells = np.minimum(size, _STORED_CELLS)
    centers = [
        low + (2 * np.arange(n) + 1) * length // (2 * n)
        for low, length, n in zip(window[0], size, cells, strict=True)
    ]
    nearest = [along.clip(0, length - 1) for along, length in zip(centers, brain.shape, strict=True)]
    x, y, z = (along == clipped for along, clipped in zip(centers, nearest, strict=True))
    masked = _stretched(cam, cells) * (brain[np.ix_(*nearest)] & x[:, None, None] & y[:, None] & z)
    return masked / max(masked.max(), np.float32(1e-20))


def placed(cam: np.ndarray, window: np.ndarray, grid: Grid) -> Volume:
    """A map at its own resolution, stretched over `window` of `grid`."""
    cell = bounds_size(window) / cam.shape
    return Volume(cam, grid.affine @ translation(window[0] - 0.5 + cell / 2) @ np.diag([*cell, 1]))


def paint(canvas: np.ndarray, cam: np.ndarray, window: np.ndarray) -> None:
    """Raise `canvas` to the map's values within `window`, which may reach outside it."""
    target, values = laid_over(canvas, cam, window)
    np.maximum(target, values, out=target)


def laid_over(canvas: np.ndarray, cam: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A view of the part of `canvas` within `window`, and the stretched map's values there."""
    visible = window.clip(0, canvas.shape)
    return canvas[as_slices(visible)], _stretched(cam, bounds_size(window))[as_slices(visible - window[0])]


def _stretched(cam: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return functional.interpolate(torch.from_numpy(cam)[None, None], tuple(shape.tolist()), mode="trilinear")[
        0, 0
    ].numpy()
