"""Each job's cells in a cohort's tables, taken from a case's `result.json`.

The summary's figures are rounded well above what the number of threads can change.
"""

from collections.abc import Mapping
from typing import Any

Result = Mapping[str, Any]

_TUMOR_PARTS = ("whole", "core", "enhancing", "necrosis", "edema")
_SIDES = {"left": "left hippocampus", "right": "right hippocampus"}


def tumor_search(result: Result) -> dict[str, Any]:
    top = result["findings"][0] if result["findings"] else {}
    place = zip(("r", "a", "s"), top.get("center_ras_mm", [None] * 3), strict=True)
    size = zip(("width", "length", "height"), top.get("size_mm", [None] * 3), strict=True)
    return {
        "findings": len(result["findings"]),
        "confidence": _rounded(top.get("confidence"), 2),
        "side": top.get("side"),
        **{f"center_{axis}_mm": _rounded(value, 1) for axis, value in place},
        **{f"{name}_mm": _rounded(value, 1) for name, value in size},
        "dismissed": len(result.get("dismissed", ())),
    }


def tumor_outline(result: Result) -> dict[str, Any]:
    volumes = {f"{part}_ml": _rounded(result["volumes_ml"].get(part), 2) for part in _TUMOR_PARTS}
    return tumor_search(result) | volumes


def hippocampus_search(result: Result) -> dict[str, Any]:
    confidences = {one["label"]: one["confidence"] for one in result["findings"]}
    return {
        "findings": len(result["findings"]),
        **{f"{side}_confidence": _rounded(confidences.get(name), 2) for side, name in _SIDES.items()},
        "dismissed": len(result.get("dismissed", ())),
    }


def hippocampus_outline(result: Result) -> dict[str, Any]:
    sizes = {
        f"{side}_{unit}": _rounded(result[field].get(name), digits)
        for field, unit, digits in (("volumes_ml", "ml", 2), ("areas_mm2", "mm2", 0))
        for side, name in _SIDES.items()
    }
    return hippocampus_search(result) | sizes | {"asymmetry": _rounded(result["asymmetry"], 3)}


def radiomics(result: Result) -> dict[str, Any]:
    return {"features": result["features"], "sequences": " ".join(result["sequences"])}


def estimate(result: Result) -> dict[str, Any]:
    return {name: _rounded(value, 4) for name, value in prediction_row(result).items()}


def prediction_row(result: Result) -> dict[str, Any]:
    """A row of `predictions.csv`, without its case. With no estimate, it has a reason and empty cells."""
    shares = result["probabilities"] if result["prediction"] else dict.fromkeys(result["probabilities"])
    return {
        "prediction": result["prediction"],
        **{f"p_{name}": share for name, share in shares.items()},
        **{name: result[name] for name in ("prediction_name", "far_from_training") if name in result},
        **{f"age_only_p_{name}": share for name, share in (result.get("age_only") or {}).items()},
        "reason": result.get("reason"),
    }


def _rounded(value: Any, digits: int) -> Any:
    return round(value, digits) + 0.0 if isinstance(value, float) else value
