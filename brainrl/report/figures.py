"""An evaluation's main figures as a Markdown table, which also reads well in a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

_METHODS = ("agent", "no_agent")
_Row = tuple[str, str, str]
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


def estimate_text(estimate: dict[str, Any] | None) -> str:
    if not estimate or estimate["value"] is None:
        return ""
    interval = "{:.3f} to {:.3f}, ".format(*estimate["ci95"]) if estimate["ci95"] else ""
    return f"{estimate['value']:.3f} ({interval}n={estimate['n']})"


def headline_figures(metrics: dict[str, Any]) -> dict[str, dict[str, str]]:
    """The table's rows, for a model card."""
    return {name: dict(zip(_METHODS, cells, strict=True)) for name, *cells in _rows(metrics) if cells[0]}


def headline_table(metrics: dict[str, Any]) -> str:
    heading = ("Figure (95% interval, n)", "Agent", "No agent")
    table = markdown_table([heading, *(row for row in _rows(metrics) if row[1])])
    if not (checks := metrics.get("gradcam")):
        return table
    rows = [
        (name, *(estimate_text(checks.get(group, {}).get(key)) for group in ("findings", "search_steps")))
        for key, name in _GRADCAM_FIGURES.items()
    ]
    return f"{table}\n\n{markdown_table([('Grad-CAM', 'Findings', 'Search steps'), *rows])}"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _rows(metrics: dict[str, Any]) -> Iterator[_Row]:
    for key, name in _SCAN_FIGURES.items():
        yield _row(f"Autonomous: {name}", metrics["autonomous"], key)
    yield _row("Autonomous: mean recall along the FROC curve", metrics.get("froc", {}), "mean_recall")
    healthy = metrics.get("tumor_free", {})
    yield _row("Autonomous, tumor-free set: no finding", healthy, "tumor_free_scans_with_no_finding")
    for key, name in _SLICE_FIGURES.items():
        yield _row(
            f"Oracle-conditioned, dominant: {name}", metrics["oracle_conditioned"], "dominant_regions", key
        )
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


def _row(name: str, section: dict[str, Any], *keys: str) -> _Row:
    cells = []
    for method in _METHODS:
        value = section.get(method)
        for key in keys:
            value = value and value[key]
        cells.append(estimate_text(value))
    return name, cells[0], "" if keys[-1] == "steps" else cells[1]
