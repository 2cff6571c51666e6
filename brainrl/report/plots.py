"""Learning curves, FROC, calibration and SHAP as pictures, and what all plots share.

Only drawing one loads matplotlib.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.classify.results import Prediction

RED, BLUE, GREEN, GRAY = "#c0392b", "#2471a3", "#52be80", "#7f8c8d"
UNIT_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
_STYLES: dict[str, dict[str, Any]] = {
    "agent": {"label": "Agent", "color": RED, "zorder": 3},
    "no_agent": {"label": "No agent", "color": BLUE},
    "no_agent_by_size": {"label": "No agent, by size", "color": GRAY, "linestyle": "--"},
}
_PANELS = {"findings": "Findings in whole scans", "slices": "Boxes on single slices"}
_WIDEST = 8
_BARS = 12


@contextmanager
def plot(
    path: Path, count: int = 1, columns: int = 0, inches: tuple[float, float] = (4.4, 4.2), dpi: int = 100
) -> Iterator[list[Any]]:
    """Yield the axes of `count` panels, each of this size, and then save them. By default in one row."""
    from matplotlib.figure import Figure

    columns = columns or count
    rows = max(1, -(-count // columns))
    figure = Figure(figsize=(inches[0] * columns, inches[1] * rows), layout="constrained")
    shape = figure.add_gridspec(rows, columns)
    yield [figure.add_subplot(shape[number]) for number in range(count)]
    figure.savefig(path, dpi=dpi)


def write_curves(curves: Mapping[str, Sequence[Mapping[str, float]]], path: Path) -> None:
    """One panel per stage and measure. Each point of a curve has a `step`."""
    panels = [
        (stage, name)
        for stage, curve in curves.items()
        for name in dict.fromkeys(name for point in curve for name in point)
        if name != "step"
    ]
    with plot(path, len(panels), columns=4, inches=(3.4, 2.4), dpi=90) as drawn:
        for axes, (stage, name) in zip(drawn, panels, strict=True):
            points = [point for point in curves[stage] if name in point]
            axes.plot([point["step"] for point in points], [point[name] for point in points], marker=".")
            axes.set_title(f"{stage}: {name.replace('_', ' ')}", fontsize=9)
            axes.set_xlabel("step")
            axes.grid(alpha=0.3)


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


def write_waterfall(result: Prediction, path: Path) -> None:
    """From the median patients at the bottom to this case at the top, the largest steps last."""
    explanation = result.explanation
    steps = list(explanation.shap_values[:_BARS])
    labels = [
        f"{name.replace('original_', '')[:60]} = {f'{value:.3g}' if np.isfinite(value) else 'missing'}"
        for name, value in zip(explanation.features[:_BARS], explanation.feature_values, strict=False)
    ]
    if rest := len(explanation.features[_BARS:]):
        steps.append(explanation.shap_values[_BARS:].sum())
        labels.append(f"{rest} other feature{'s' * (rest > 1)}")
    steps, labels = steps[::-1], labels[::-1]
    ends = explanation.base_value + np.cumsum([0, *steps])

    with plot(path, inches=(9, 1.5 + 0.32 * len(steps))) as (axes,):
        axes.use_sticky_edges = False
        bars = axes.barh(
            range(len(steps)), steps, left=ends[:-1], color=[RED if n > 0 else BLUE for n in steps]
        )
        axes.bar_label(bars, [f"{step:+.3f}" for step in steps], padding=3, fontsize=8)
        axes.set_yticks(range(len(steps)), labels, fontsize=9, parse_math=False)
        base = f"mean of each class's median patient: {ends[0]:.2f}"
        axes.axvline(ends[0], color="gray", linestyle=":", zorder=0, label=base)
        axes.axvline(ends[-1], color="black", linewidth=0.8, zorder=0, label=f"this case: {ends[-1]:.2f}")
        axes.margins(x=0.15)
        axes.set_xlabel(f"probability of {result.class_names[explanation.target]}")
        title = "SHAP values. For research only."
        axes.figure.legend(loc="outside upper right", ncols=2, fontsize=9, frameon=False, title=title)
