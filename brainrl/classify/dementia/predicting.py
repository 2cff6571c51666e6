"""A dementia model's estimate for one study, with its Grad-CAM."""

import math
from pathlib import Path

import numpy as np
import torch

from brainrl.bilateral.model import load_bilateral
from brainrl.classify.dementia.networks import DementiaNet, Inputs
from brainrl.classify.dementia.results import CLASSES, SEQUENCE, TASK, DementiaPrediction
from brainrl.classify.dementia.samples import Sample, read_sample
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.records import check_age
from brainrl.devices import device_of
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, bounds_size
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.study import Study
from brainrl.localize.gradcam import laid_over
from brainrl.messages import Message
from brainrl.nets.loading import load_network
from brainrl.progress import Stopwatch
from brainrl.rl.fallback import device_warnings
from brainrl.storage.models import ModelCard, model_folder
from brainrl.targets.hippocampus import HIPPOCAMPUS
from brainrl.targets.target import LEFT, RIGHT

_AGE_EXCESS = 0.1


def load_dementia(model: Path | str | None, device: str = "auto") -> tuple[DementiaNet, ModelCard]:
    return load_network(model_folder(TASK, model), TASK, DementiaSettings, DementiaNet, device)


def predict_dementia(
    loaded: Study,
    prepared: PreparedStudy,
    age: float | None,
    model: Path | str | None,
    hippocampus_model: Path | str | None,
    device: str,
    stopwatch: Stopwatch,
) -> DementiaPrediction:
    network, card = load_dementia(model, device)
    settings, years = network.settings, _checked_age(age, network.settings)
    finder, finder_card = load_bilateral(HIPPOCAMPUS, hippocampus_model, settings.is_2d, device)
    with stopwatch.stage("hippocampus"):
        sample = read_sample(prepared, loaded.reference, finder, loaded.describe(SEQUENCE))
    with stopwatch.stage("prediction"):
        inputs = Inputs.of(sample, years, settings)
        shares = network.probabilities(inputs)[0]
        heat = _gradcam(network, sample, inputs, of_dementia=bool(shares.argmax()))
    reason = _why_too_old(years, settings, card)
    return DementiaPrediction(
        prediction=None if reason else CLASSES[shares.argmax()],
        reason=reason,
        probabilities=dict(zip(CLASSES, shares.tolist(), strict=True)),
        accuracy=card.figures.get("accuracy", ""),
        image=Volume(sample.intensity, sample.frame.affine, loaded.reference.forms),
        gradcam=Volume(heat, sample.frame.affine, loaded.reference.forms),
        crops={
            name: sample.frame.box(sample.crop_bounds(label, settings.crop_mm))
            for label, name in HIPPOCAMPUS.labels.items()
        },
        sizes={name: float(sample.own(label).sum()) for label, name in HIPPOCAMPUS.labels.items()},
        inputs={**loaded.inputs, "age": age},
        models={TASK: card.summary, "localizer": finder_card.summary},
        preprocessing=sample.steps,
        warnings=[*sample.warnings, *device_warnings()],
        timings_s=stopwatch.seconds,
        scope=card.scope,
    )


def _why_too_old(age: float, settings: DementiaSettings, card: ModelCard) -> str | None:
    """The network's term for the age is linear, and is trusted only a little beyond the ages that it saw."""
    oldest = card.figures.get("oldest_age")
    if oldest and age > oldest + _AGE_EXCESS * (oldest - settings.min_age):
        return f"the age is far from the training data, in which the oldest person was {oldest:g}"
    return None


def _checked_age(age: float | None, settings: DementiaSettings) -> float:
    if age is None:
        if settings.needs_age:
            raise InputError(Message.of("this dementia model needs the person's age; give it with {--age}"))
        return math.nan
    check_age(age)
    if age < settings.min_age:
        raise InputError(f"age {age:g}: this dementia model has never seen anyone under {settings.min_age:g}")
    return age


def _gradcam(network: DementiaNet, sample: Sample, inputs: Inputs, of_dementia: bool) -> np.ndarray:
    """On the sample's frame, from 0 to 1: what speaks for dementia or, else, for a control."""
    inputs = inputs.to(device_of(network))
    with torch.no_grad():
        maps = network.eval().maps(inputs)
    layers = [(name, one.requires_grad_()) for name, of_branch in maps.items() for one in of_branch]
    with torch.enable_grad():
        logit = network.decide(maps, inputs.ages).sum()
        gradients = torch.autograd.grad(logit if of_dementia else -logit, [one for _, one in layers])
    canvas = np.zeros(sample.frame.shape, np.float32)
    for (name, layer), gradient in zip(layers, gradients, strict=True):
        # Summed, and not averaged, gradients keep maps of different resolutions on one scale.
        weighted = (gradient.sum(dim=(2, 3, 4), keepdim=True) * layer.detach()).sum(dim=1)
        cams = [(weighted[0], sample.frame.bounds)]
        if name == "roi":
            crops = (sample.crop_bounds(label, network.settings.crop_mm) for label in (LEFT, RIGHT))
            cams = list(zip((weighted[0], weighted[1].flip(0)), crops, strict=True))
        for cam, bounds in cams:
            target, values = laid_over(canvas, cam.cpu().numpy(), bounds)
            target += values / bounds_size(bounds).prod()
    canvas = canvas.clip(0) * (sample.intensity > 0)
    return canvas / max(float(canvas.max()), 1e-20)
