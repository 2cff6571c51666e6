"""The job that lists the shipped models."""

from typing import Any

from brainrl.storage.models import shipped_models


def list_models() -> list[dict[str, Any]]:
    """Each shipped model's card, with its `folder`."""
    return [{**card.model_dump(), "folder": str(folder)} for folder, card in shipped_models().items()]
