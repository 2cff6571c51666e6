"""The main figures of an agent's evaluation: as rows for a model card, and as tables."""

from collections.abc import Iterable, Iterator
from typing import Any

from brainrl.imaging.labels import REGIONS
from brainrl.report.blocks import TableBlock, estimate_text, grid

Metrics = dict[str, Any]
Rows = dict[str, dict[str, str]]

_CORNER = "Figure (95% interval, n)"
_METHODS = {"agent": "Agent", "no_agent": "No agent"}
_SIDE_METHODS = {"agent": "Agent", "no_agent": "Evidence alone", "mean_box": "Mean training box"}
_SCAN_FIGURES = {
    "largest_lesion_iou_at_least_half": "largest lesion at IoU >= 0.5",
    "largest_lesion_iou": "largest lesion, IoU",
    "recall": "recall, all lesions",
    "false_findings_per_scan": "false findings per scan",
    "tumor_free_scans_with_no_finding": "tumor-free scans with no finding",
}
_SLICE_FIGURES = {
    "success_rate": "success",
    "iou": "IoU",
    "center_error_mm": "center error, mm",
    "steps": "steps",
}
_GRADCAM_FIGURES = {
    "peak_in_lesion": "Peak in the lesion",
    "peak_by_chance": "The same by chance",
    "deletion_fall": "Fall of the Q-value after deletion",
    "deletion_fall_of_random_maps": "The same with random maps",
    "correlation_with_random_weights": "Correlation with random weights' maps",
}
_SIDE_FIGURES = {
    "iou": "Box IoU",
    "iou_at_least_half": "IoU >= 0.5",
    "contained": "Whole {target} in the box",
    "swapped": "Sides swapped",
    "center_error_mm": "Center error, mm",
    "steps": "Steps",
    "dice": "Dice",
    "hd95_mm": "HD95, mm",
    "relative_size_error": "Size error, as a share",
    "found_where_absent": "Found where the reference has none",
}


def headline_figures(metrics: Metrics) -> Rows:
    """Of a search for lesions."""
    return {name: cells for name, cells in _lesion_rows(metrics) if cells["agent"]}


def lesion_tables(metrics: Metrics) -> Iterator[TableBlock]:
    yield grid(_CORNER, _METHODS, headline_figures(metrics))
    if checks := metrics.get("gradcam"):
        groups = {"findings": "Findings", "search_steps": "Search steps"}
        yield grid(
            "Grad-CAM", groups, {name: _cells(checks, groups, key) for key, name in _GRADCAM_FIGURES.items()}
        )


def bilateral_figures(metrics: Metrics, target: str) -> Rows:
    rows = [(name.format(target=target), metrics["methods"], key) for key, name in _SIDE_FIGURES.items()]
    rows += [(f"Box IoU, {pose}", methods, "iou") for pose, methods in metrics.get("poses", {}).items()]
    return {
        name: _cells(methods, filter(methods.__contains__, _SIDE_METHODS), key)
        for name, methods, key in rows
        if key in methods["agent"]
    }


def bilateral_table(metrics: Metrics, target: str) -> TableBlock:
    methods = {key: name for key, name in _SIDE_METHODS.items() if key in metrics["methods"]}
    return grid(_CORNER, methods, bilateral_figures(metrics, target))


def dice_figures(section: Metrics) -> Rows:
    """Each row's Dice by region, for the `stages` or the `changes` of an outlining's evaluation."""
    return {
        row: {one: estimate_text(scores[f"dice_{one}"]) for one in REGIONS if f"dice_{one}" in scores}
        for row, scores in section.items()
    }


def outline_tables(metrics: Metrics) -> Iterator[TableBlock]:
    for key, title in (("stages", "Dice (95% interval, n)"), ("changes", "Change in Dice")):
        yield grid(title, {one: one for one in REGIONS}, dice_figures(metrics[key]))
    final = {pipeline: metrics["stages"][f"{pipeline}: final"] for pipeline in ("default", "wavelet")}
    rows = {key: _cells(final, final, key) for key in final["default"] if not key.startswith("dice")}
    yield grid("Final mask", {one: one for one in final}, rows)


def _lesion_rows(metrics: Metrics) -> Iterator[tuple[str, dict[str, str]]]:
    for key, name in _SCAN_FIGURES.items():
        yield _row(f"Autonomous: {name}", metrics["autonomous"], key)
    yield _row("Autonomous: mean recall along the FROC curve", metrics.get("froc", {}), "mean_recall")
    healthy = metrics.get("tumor_free", {})
    yield _row("Autonomous, tumor-free set: no finding", healthy, "tumor_free_scans_with_no_finding")
    oracle = metrics["oracle_conditioned"]
    for key, name in _SLICE_FIGURES.items():
        yield _row(f"Oracle-conditioned, dominant: {name}", oracle, "dominant_regions", key)
    for sequences, section in metrics.get("fewer_sequences", {}).items():
        yield _row(f"Autonomous, {sequences}: largest lesion, IoU", section, "largest_lesion_iou")
        yield _row(f"Autonomous, {sequences}: top finding on tumor", section, "top_finding_on_tumor")
    yield _row("Displaced 3D starts: IoU", metrics.get("displaced_starts", {}), "iou")
    synthetic = metrics.get("synthetic_lesions", {})
    yield _row("Synthetic, autonomous: recall", synthetic, "autonomous", "recall")
    yield _row("Synthetic, autonomous: false per scan", synthetic, "autonomous", "false_findings_per_scan")
    for slices in ("widest", "every"):
        key = f"oracle_conditioned_{slices}_slice"
        yield _row(f"Synthetic, oracle, {slices} slice: success", synthetic, key, "success_rate")


def _row(name: str, section: Metrics, *keys: str) -> tuple[str, dict[str, str]]:
    return name, _cells(section, _METHODS, *keys) | ({"no_agent": ""} if keys[-1] == "steps" else {})


def _cells(section: Metrics, columns: Iterable[str], *keys: str) -> dict[str, str]:
    """For each column, the estimate that `keys` lead to, if there is one."""
    cells = {}
    for column in columns:
        estimate = section.get(column)
        for key in keys:
            estimate = estimate and estimate.get(key)
        cells[column] = estimate_text(estimate)
    return cells
