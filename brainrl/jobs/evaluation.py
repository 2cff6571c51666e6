"""The steps that every evaluation shares: an early check of its folder, `metrics.json`, and the page."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from brainrl.report.pages import write_report
from brainrl.storage.files import METRICS_FILE, Folder, write_json
from brainrl.storage.staging import check_output, staged_output

Metrics = dict[str, Any]
Measured = tuple[Metrics, Callable[[Path], object]]
"""The metrics, and what writes the pictures into a folder. That may add their names to the metrics."""


def run_evaluation(
    out: Folder | None, measure: Callable[[], Measured], inputs: Iterable[Path] = ()
) -> Metrics:
    if out is not None:
        check_output(Path(out), [METRICS_FILE])  # Now, and not after the evaluation's minutes.
    metrics, write_pictures = measure()
    if out is not None:
        with staged_output(Path(out), inputs) as staging:
            write_pictures(staging)
            write_json(staging / METRICS_FILE, metrics)
            write_report(staging)
    return metrics
