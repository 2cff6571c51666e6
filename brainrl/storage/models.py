"""Model folders: `weights.safetensors` and the card `model.json`."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from brainrl.errors import InputError
from brainrl.storage.files import CARD_FILE as CARD_FILE
from brainrl.storage.files import write_json
from brainrl.storage.staging import recover, staged_output

MODEL_FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "models"
WEIGHTS_FILE = "weights.safetensors"
TERMS = "For non-commercial research, and subject to the terms of its training data."


class ModelCard(BaseModel):
    """`settings` holds what the task needs to rebuild its networks; `figures` what was measured."""

    format: int = MODEL_FORMAT
    task: str
    name: str
    scope: str
    inputs: list[str]
    preprocessing: list[str]
    command: str
    seed: int
    data: str
    terms: str
    settings: dict[str, Any]
    figures: dict[str, Any] = {}

    @property
    def summary(self) -> dict[str, Any]:
        """What a result says about the model that made it."""
        return self.model_dump(include={"name", "task", "scope", "terms", "data", "command", "figures"})


class _Version(BaseModel):
    format: int


def model_folder(task: str, model: Path | str | None) -> Path:
    """The user's model folder or, without one, the model that ships for `task`."""
    return SHIPPED / task if model is None else Path(model)


def read_card(folder: Path, task: str | None = None) -> ModelCard:
    recover(folder)
    path = folder / CARD_FILE
    if not path.is_file():
        raise InputError(f"not a model folder, it has no {CARD_FILE}", about=folder)
    try:
        if (version := _Version.model_validate_json(path.read_bytes()).format) > MODEL_FORMAT:
            raise InputError(f"model format {version} needs a newer BrainRL", about=path)
        card = ModelCard.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"the model card is damaged ({error.errors()[0]['msg']})", about=path) from error
    if task and card.task != task:
        raise InputError(f"a {card.task} model, where a {task} model is needed", about=folder)
    return card


def check_model_folder(out: Path, command: str, builds_on: Path | None = None) -> None:
    """Fail before training into the folder of another model, such as the one that it `builds_on`."""
    if out.resolve().is_relative_to(SHIPPED.resolve()) or (
        builds_on and out.resolve() == builds_on.resolve()
    ):
        raise InputError("training would replace the model in this folder; choose another", about=out)
    recover(out)
    if (out / CARD_FILE).exists() and read_card(out).command != command:
        raise InputError(
            "holds another model, which training would replace; choose another folder", about=out
        )


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    try:
        content = (folder / WEIGHTS_FILE).read_bytes()
        weights = safetensors.numpy.load(content)
    except (OSError, SafetensorError) as error:
        raise InputError("the weights are missing or damaged", about=folder / WEIGHTS_FILE) from error
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    stored = (header.get("__metadata__") or {}).get("sha256")
    if stored and stored != _checksum(weights):
        raise InputError("the weights are damaged, they fail their checksum", about=folder / WEIGHTS_FILE)
    return weights


def _checksum(weights: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()


def save_model(folder: Path, card: ModelCard, weights: Mapping[str, np.ndarray]) -> None:
    with staged_output(folder) as staging:
        arrays = {name: np.asarray(array, order="C") for name, array in weights.items()}
        (staging / WEIGHTS_FILE).write_bytes(safetensors.numpy.save(arrays, {"sha256": _checksum(arrays)}))
        write_json(staging / CARD_FILE, card.model_dump())
