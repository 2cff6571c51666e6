"""A comparison's tables and learning curves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.report.blocks import (
    TableBlock,
    Text,
    UserText,
    as_text,
    estimate_text,
    figure_title,
    grid,
    warnings,
)
from brainrl.report.plots import plot

_DIGITS = {"center_error_mm": 1, "steps": 0}
_CURVES = ("iou", "success", "steps")


def comparison_text(metrics: dict[str, Any]) -> str:
    return as_text([*comparison_blocks(metrics), *warnings(metrics["warnings"]), Text(metrics["scope"])])


def comparison_blocks(metrics: dict[str, Any]) -> Iterator[Text | TableBlock]:
    """What each variant is, and for each split its figures and their paired differences."""
    variants: dict[str, Any] = {UserText(name): one for name, one in metrics["variants"].items()}
    reference, *others = variants
    budget = f" of {60 * metrics['cpu_minutes']:g} CPU seconds" if "cpu_minutes" in metrics else ""
    over = "seeds and patients" if metrics["seeds"] > 1 else "patients only"
    yield Text(metrics["protocol"])
    yield Text(f"Means of {metrics['seeds']} runs{budget}, with 95% intervals over {over}.")
    described = {
        name: {"about": UserText(one["about"]), "updates": f"{one['updates']:,}" if "updates" in one else ""}
        for name, one in variants.items()
    }
    yield grid("Variant", {"about": "What it is"} | ({"updates": "Updates"} if budget else {}), described)
    for split, first in variants[reference]["figures"].items():
        cells = {name: one["figures"][split] for name, one in variants.items()}
        paired = {name: {key: one.get("difference") for key, one in cells[name].items()} for name in others}
        yield Text(
            f"{split.replace('_', '-').capitalize()}, {next(iter(first.values()))['n']} patients", "h3"
        )
        yield _table(cells, list(first), "")
        yield Text(UserText(f"Less {reference}, paired:"))
        yield _table(paired, list(first), "+")


def _table(cells: dict[str, dict[str, Any]], keys: list[str], sign: str) -> TableBlock:
    rows = {
        name: {key: estimate_text(own.get(key), f"{sign}.{_DIGITS.get(key, 3)}f", False) for key in keys}
        for name, own in cells.items()
    }
    return grid("Variant", {key: figure_title(key) for key in keys}, rows)


def write_comparison_curves(metrics: dict[str, Any], path: Path) -> None:
    """A row per group of variants, each with the first variant. Bands span the seeds."""
    trained = {name: one for name, one in metrics["variants"].items() if "curves" in one}
    reference, groups = next(iter(trained)), list(dict.fromkeys(one["group"] for one in trained.values()))
    with plot(path, len(groups) * len(_CURVES), len(_CURVES), (4, 3), 90) as panels:
        for group, row in zip(groups, np.reshape(panels, (len(groups), -1)), strict=True):
            shown = {name: one for name, one in trained.items() if name == reference or one["group"] == group}
            for axes, key in zip(row, _CURVES, strict=True):
                _draw_curves(axes, shown, key)
            row[0].set_title(group, loc="left", parse_math=False)
            row[-1].legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _draw_curves(axes: Any, variants: dict[str, Any], key: str) -> None:
    for name, one in variants.items():
        seconds, values = (
            np.array([[point[field] for point in curve] for curve in one["curves"]])
            for field in ("cpu_s", f"validation_{key}")
        )
        minutes = seconds.mean(axis=0) / 60
        (line,) = axes.plot(minutes, values.mean(axis=0), marker=".", label=name.replace("$", r"\$"))
        axes.fill_between(minutes, values.min(0), values.max(0), color=line.get_color(), alpha=0.15, lw=0)
    axes.set(xlabel="CPU minutes of training", ylabel=f"{figure_title(key)}, validation", xlim=(0, None))
    axes.grid(alpha=0.3)
