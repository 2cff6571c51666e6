"""The `kind` of a `result.json`: the name of the job that wrote it, or `predictions` for many cases."""

from collections.abc import Mapping
from typing import Any

PREDICTIONS = "predictions"


def kind_of(result: Mapping[str, Any]) -> str:
    """Empty for a file that is no result of BrainRL.

    Versions up to 0.2.0 stored no kind. This is the one place that tells it from the other keys.
    """
    if "kind" in result:
        return str(result["kind"])
    if "findings" in result:
        verb = "segment" if "segments" in result else "localize"
        target = result.get("models", {}).get("localizer", {}).get("task", "tumor")
        return verb if target == "tumor" else f"{verb}_{target}"
    if "prediction" in result or "features" in result:
        return str(result.get("task", ""))
    return PREDICTIONS if "class_names" in result else ""
