"""Each job's cells in a cohort's tables, taken from a case's `result.json`.

The summary's figures are rounded well above what the number of threads can change.
"""

from collections.abc import Mapping
from typing import Any

from brainrl.cohorts.results import JobName

_TUMOR_PARTS = ("whole", "core", "enhancing", "necrosis", "edema")
_SIDES = {"left": "left hippocampus", "right": "right hippocampus"}


def figures_of(job: JobName, result: Mapping[str, Any]) -> dict[str, Any]:
    if job == "radiomics":
        return {"features": result["features"], "sequences": " ".join(result["sequences"])}
    if "prediction" in result:
        return {name: _rounded(value, 4) for name, value in prediction_row(result).items()}
    if job in ("localize_hippocampus", "segment_hippocampus"):
        return _hippocampus(result)
    figures = _top_finding(result["findings"])
    if job == "segment":
        figures |= {f"{part}_ml": _rounded(result["volumes_ml"].get(part), 2) for part in _TUMOR_PARTS}
    return figures


def prediction_row(result: Mapping[str, Any]) -> dict[str, Any]:
    """A row of `predictions.csv`, without its case."""
    return {
        "prediction": result["prediction"],
        **{f"p_{name}": share for name, share in result["probabilities"].items()},
        **{name: result[name] for name in ("prediction_name", "far_from_training") if name in result},
        **{f"age_only_p_{name}": share for name, share in (result.get("age_only") or {}).items()},
    }


def _top_finding(findings: list[dict[str, Any]]) -> dict[str, Any]:
    top = findings[0] if findings else {}
    place = zip(("r", "a", "s"), top.get("center_ras_mm", [None] * 3), strict=True)
    size = zip(("width", "length", "height"), top.get("size_mm", [None] * 3), strict=True)
    return {
        "findings": len(findings),
        "confidence": _rounded(top.get("confidence"), 2),
        "side": top.get("side"),
        **{f"center_{axis}_mm": _rounded(value, 1) for axis, value in place},
        **{f"{name}_mm": _rounded(value, 1) for name, value in size},
    }


def _hippocampus(result: Mapping[str, Any]) -> dict[str, Any]:
    confidences = {one["label"]: one["confidence"] for one in result["findings"]}
    figures = {"findings": len(result["findings"])}
    figures |= {f"{side}_confidence": _rounded(confidences.get(name), 2) for side, name in _SIDES.items()}
    if "asymmetry" in result:
        for field, unit, digits in (("volumes_ml", "ml", 2), ("areas_mm2", "mm2", 0)):
            figures |= {
                f"{side}_{unit}": _rounded(result[field].get(name), digits) for side, name in _SIDES.items()
            }
        figures["asymmetry"] = _rounded(result["asymmetry"], 3)
    return figures


def _rounded(value: Any, digits: int) -> Any:
    return round(value, digits) + 0.0 if isinstance(value, float) else value
