"""Learning curves as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from brainrl.report.plots import plot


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
