"""Loading a dementia model, and the ages that it may be asked about."""

import math
from pathlib import Path

from brainrl.classify.dementia.networks import DementiaNet
from brainrl.classify.dementia.results import TASK
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.records import check_age
from brainrl.errors import InputError
from brainrl.messages import Message
from brainrl.nets.loading import load_network
from brainrl.storage.models import ModelCard, model_folder

_AGE_EXCESS = 0.1


def load_dementia(model: Path | str | None, device: str = "auto") -> tuple[DementiaNet, ModelCard]:
    return load_network(model_folder(TASK, model), TASK, DementiaSettings, DementiaNet, device)


def why_too_old(age: float, settings: DementiaSettings, card: ModelCard) -> str | None:
    """The network's term for the age is linear, and is trusted only a little beyond the ages that it saw."""
    oldest = card.figures.get("oldest_age")
    if oldest and age > oldest + _AGE_EXCESS * (oldest - settings.min_age):
        return f"the age is far from the training data, in which the oldest person was {oldest:g}"
    return None


def checked_age(age: float | None, settings: DementiaSettings) -> float:
    if age is None:
        if settings.needs_age:
            raise InputError(Message.of("this dementia model needs the person's age; give it with {--age}"))
        return math.nan
    check_age(age)
    if age < settings.min_age:
        raise InputError(f"age {age:g}: this dementia model has never seen anyone under {settings.min_age:g}")
    return age
