"""Learning curves as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

_COLUMNS = 4


def write_curves(curves: Mapping[str, Sequence[Mapping[str, float]]], path: Path) -> None:
    """One panel per stage and measure. Each point of a curve has a `step`."""
    panels = [
        (stage, name)
        for stage, curve in curves.items()
        for name in dict.fromkeys(name for point in curve for name in point)
        if name != "step"
    ]
    rows = max(1, -(-len(panels) // _COLUMNS))
    figure = Figure(figsize=(3.4 * _COLUMNS, 2.4 * rows), layout="constrained")
    for number, (stage, name) in enumerate(panels, 1):
        points = [point for point in curves[stage] if name in point]
        axes = figure.add_subplot(rows, _COLUMNS, number)
        axes.plot([point["step"] for point in points], [point[name] for point in points], marker=".")
        axes.set_title(f"{stage}: {name.replace('_', ' ')}", fontsize=9)
        axes.set_xlabel("step")
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=90)
