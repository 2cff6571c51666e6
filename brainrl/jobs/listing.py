"""The job that lists the shipped models."""

from typing import Any

from brainrl.storage.models import CARD_FILE, SHIPPED, read_card


def list_models() -> list[dict[str, Any]]:
    """Each shipped model's card, with its `folder`."""
    folders = (path.parent for path in sorted(SHIPPED.glob(f"*/{CARD_FILE}")))
    return [{**read_card(folder).model_dump(), "folder": str(folder)} for folder in folders]
