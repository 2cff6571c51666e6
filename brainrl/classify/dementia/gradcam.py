"""Grad-CAM of a dementia network's answer."""

import numpy as np
import torch
from torch import Tensor

from brainrl.classify.dementia.networks import DementiaNet, Inputs
from brainrl.classify.dementia.samples import Sample
from brainrl.devices import device_of
from brainrl.imaging.geometry import bounds_size
from brainrl.localize.gradcam import laid_over
from brainrl.targets.target import LEFT, SIDES


def gradcam(network: DementiaNet, sample: Sample, inputs: Inputs, of_dementia: bool) -> np.ndarray:
    """On the sample's frame, from 0 to 1: what speaks for dementia or, else, for a control."""
    inputs = inputs.to(device_of(network))
    with torch.no_grad():
        maps = network.eval().maps(inputs)
    layers = [(name, one.requires_grad_()) for name, of_branch in maps.items() for one in of_branch]
    with torch.enable_grad():
        logit = network.decide(maps, inputs.ages).sum()
        gradients = torch.autograd.grad(logit if of_dementia else -logit, [one for _, one in layers])
    canvas, frame = np.zeros(sample.frame.shape, np.float32), sample.frame.bounds
    for (name, layer), gradient in zip(layers, gradients, strict=True):
        # Summed, and not averaged, gradients keep maps of different resolutions on one scale.
        weighted = (gradient.sum(dim=(2, 3, 4), keepdim=True) * layer.detach()).sum(dim=1)
        if name == "whole":
            _add(canvas, weighted[0], frame)
            continue
        for label, crop in zip(SIDES, weighted, strict=True):
            _add(
                canvas,
                crop if label == LEFT else crop.flip(0),
                sample.crop_bounds(label, network.settings.crop_mm),
            )
    canvas = canvas.clip(0) * (sample.intensity > 0)
    return canvas / max(float(canvas.max()), 1e-20)


def _add(canvas: np.ndarray, cam: Tensor, bounds: np.ndarray) -> None:
    target, values = laid_over(canvas, cam.cpu().numpy(), bounds)
    target += values / bounds_size(bounds).prod()
