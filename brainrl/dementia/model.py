"""Loading a dementia model, and the ages that it may be asked about."""

import math
from pathlib import Path

from brainrl.dementia.networks import DementiaNet
from brainrl.dementia.results import TASK
from brainrl.dementia.settings import DementiaSettings
from brainrl.errors import InputError
from brainrl.localize.loading import load_network
from brainrl.modelstore import ModelCard, model_folder

_MAX_AGE = 120


def load_dementia(model: Path | str | None, device: str = "auto") -> tuple[DementiaNet, ModelCard]:
    return load_network(model_folder(TASK, model), TASK, DementiaSettings, DementiaNet, device)


def checked_age(age: float | None, settings: DementiaSettings) -> float:
    if age is None:
        if settings.uses_age or settings.min_age:
            raise InputError("this dementia model needs the person's age; give it with --age")
        return math.nan
    if not 0 <= age <= _MAX_AGE:
        raise InputError(f"--age {age:g}: not an age in years from 0 to {_MAX_AGE}")
    if age < settings.min_age:
        raise InputError(
            f"--age {age:g}: this dementia model has never seen anyone under {settings.min_age:g}"
        )
    return age
