"""The folder that an evaluation on images writes."""

from pathlib import Path
from typing import Any

from brainrl.report.gallery import Gallery
from brainrl.report.pages import write_report
from brainrl.storage.files import write_json
from brainrl.storage.staging import staged_output


def write_evaluation(out: Path, metrics: dict[str, Any], gallery: Gallery) -> None:
    """Write `metrics.json`, the gallery and the curves. `metrics` gains the names of their files."""
    with staged_output(out) as staging:
        metrics["gallery"] = gallery.write(staging)
        if "calibration" in metrics:
            from brainrl.report import confidence_plots  # Loads matplotlib.

            plots = {"froc": confidence_plots.write_froc, "calibration": confidence_plots.write_calibration}
            for name in filter(metrics.__contains__, plots):
                plots[name](metrics[name], staging / f"{name}.png")
                metrics[name]["picture"] = f"{name}.png"
        write_json(staging / "metrics.json", metrics)
        write_report(staging)
