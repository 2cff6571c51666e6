"""A hippocampus evaluation's figures as text, for the terminal and for a model card."""

from typing import Any

from brainrl.report.figures import estimate_text, markdown_table

_METHODS = {"agent": "Agent", "no_agent": "Evidence alone", "mean_box": "Mean training box"}
_FIGURES = {
    "iou": "Box IoU",
    "iou_at_least_half": "IoU >= 0.5",
    "contained": "Whole hippocampus in the box",
    "swapped": "Sides swapped",
    "center_error_mm": "Center error, mm",
    "steps": "Steps",
    "dice": "Dice",
    "hd95_mm": "HD95, mm",
    "relative_size_error": "Size error, as a share",
    "found_where_absent": "Found where the reference has none",
}


def headline_figures(metrics: dict[str, Any]) -> dict[str, dict[str, str]]:
    rows = [(name, metrics["methods"], key) for key, name in _FIGURES.items()]
    rows += [(f"Box IoU, {pose}", methods, "iou") for pose, methods in metrics.get("poses", {}).items()]
    return {
        name: {method: estimate_text(methods[method].get(key)) for method in _METHODS if method in methods}
        for name, methods, key in rows
        if key in methods["agent"]
    }


def headline_table(metrics: dict[str, Any]) -> str:
    heading = [
        "Figure (95% interval, n)",
        *(name for key, name in _METHODS.items() if key in metrics["methods"]),
    ]
    return markdown_table(
        [heading, *([name, *cells.values()] for name, cells in headline_figures(metrics).items())]
    )
