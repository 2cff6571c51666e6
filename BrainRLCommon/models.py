"""The models and presets to choose from. Read from their files, so the lists need no worker."""

import json
from pathlib import Path
from typing import Any

import brainrl
from BrainRLCommon import settings

_ENGINE = Path(brainrl.__file__).parent


def cardOf(folder: Path) -> dict[str, Any]:
    """Empty if the folder is no model, or is gone."""
    try:
        card = json.loads((folder / "model.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return card if isinstance(card, dict) else {}


def shippedFolder(task: str) -> Path:
    return _ENGINE / "models" / task


def ownModels(task: str) -> list[Path]:
    return [folder for folder in settings.modelFolders() if cardOf(folder).get("task") == task]


def presets(task: str) -> list[str]:
    """The default comes first."""
    names = {path.stem for path in (_ENGINE / "presets" / task).glob("*.toml")}
    return ["default", *sorted(names - {"default"})]
