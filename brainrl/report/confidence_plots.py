"""FROC and calibration curves as pictures."""

from pathlib import Path
from typing import Any

import numpy as np

from brainrl.report.plots import BLUE, GRAY, RED, UNIT_SQUARE, plot

_STYLES: dict[str, dict[str, Any]] = {
    "agent": {"label": "Agent", "color": RED, "zorder": 3},
    "no_agent": {"label": "No agent", "color": BLUE},
    "no_agent_by_size": {"label": "No agent, by size", "color": GRAY, "linestyle": "--"},
}
_PANELS = {"findings": "Findings in whole scans", "slices": "Boxes on single slices"}
_WIDEST = 8


def write_froc(froc: dict[str, Any], path: Path) -> None:
    with plot(path, inches=(4.8, 4.2)) as (axes,):
        for method in filter(froc.__contains__, _STYLES):
            points = [(0, 0), *((one["false_per_scan"], one["recall"]) for one in froc[method]["points"])]
            points.append((max(_WIDEST, points[-1][0]), points[-1][1]))
            axes.step(*zip(*points, strict=True), where="post", **_STYLES[method])
        axes.set_xscale("symlog", base=2, linthresh=0.125, linscale=0.5)
        axes.set_xticks([0, 0.125, 0.25, 0.5, 1, 2, 4, 8], ["0", "1/8", "1/4", "1/2", "1", "2", "4", "8"])
        axes.set(title="FROC", xlabel="False findings per scan", ylabel="Share found")
        axes.set(xlim=(-0.01, _WIDEST), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        axes.legend(fontsize=8, loc="lower right")


def write_calibration(calibration: dict[str, Any], path: Path) -> None:
    """A panel for each of `findings` and `slices` that is present. Bars are 95% intervals."""
    kinds = [kind for kind in _PANELS if calibration.get(kind)]
    with plot(path, len(kinds)) as panels:
        for kind, axes in zip(kinds, panels, strict=True):
            axes.plot([0, 1], [0, 1], ":", color="silver")
            for method, figures in calibration[kind].items():
                _draw_bins(axes, figures["bins"], _STYLES[method])
            axes.set(title=_PANELS[kind], xlabel="Confidence", ylabel="Share that is right", **UNIT_SQUARE)
            axes.legend(fontsize=8, loc="upper left")


def _draw_bins(axes: Any, bins: list[dict[str, Any]], style: dict[str, Any]) -> None:
    rows = [(one["confidence"], one["right"]["value"], *one["right"]["ci95"]) for one in bins]
    confidence, share, low, high = np.reshape(rows, (-1, 4)).T
    bars = np.abs([share - low, high - share])
    axes.errorbar(confidence, share, bars, marker="o", elinewidth=0.6, capsize=2, **style)
