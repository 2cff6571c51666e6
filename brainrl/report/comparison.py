"""A comparison's tables and learning curves."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from brainrl.report.figures import markdown_table

_NAMES = {
    "success": "Success",
    "iou": "IoU",
    "center_error_mm": "Center error, mm",
    "steps": "Steps",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "concordance_index": "Concordance",
}
_DIGITS = {"center_error_mm": 1, "steps": 0}
_CURVES = ("iou", "success", "steps")


def comparison_text(metrics: dict[str, Any]) -> str:
    """Markdown: what each variant is, and for each split its figures and their paired differences."""
    variants = metrics["variants"]
    reference, first = next(iter(variants.items()))
    budget = f" of {60 * metrics['cpu_minutes']:g} CPU seconds" if "cpu_minutes" in metrics else ""
    described = [
        (_text(name), _text(one["about"]), f"{one['updates']:,}" if "updates" in one else "")
        for name, one in variants.items()
    ]
    parts = [
        metrics["protocol"],
        f"Means of {metrics['seeds']} runs{budget}, with 95% intervals over "
        + ("seeds and patients." if metrics["seeds"] > 1 else "patients only."),
        markdown_table(
            [row[: 2 + bool(budget)] for row in [("Variant", "What it is", "Updates"), *described]]
        ),
    ]
    for split, figures in first["figures"].items():
        cells = {name: one["figures"][split] for name, one in variants.items()}
        differences = {
            name: {key: figure.get("difference") for key, figure in own.items()}
            for name, own in cells.items()
            if name != reference
        }
        patients = next(iter(figures.values()))["n"]
        parts += [
            f"## {split.replace('_', '-').capitalize()}, {patients} patients",
            _table(cells, list(figures), ""),
        ]
        parts += [f"Less {_text(reference)}, paired:", _table(differences, list(figures), "+")]
    return "\n\n".join(
        [*parts, *(f"Warning: {warning}" for warning in metrics["warnings"]), metrics["scope"]]
    )


def _text(given: str) -> str:
    """Names come from the user's own file, and must not become markup."""
    return "".join(f"\\{letter}" if letter in "\\|<>[]*`" else letter for letter in " ".join(given.split()))


def _table(cells: dict[str, dict[str, Any]], keys: list[str], sign: str) -> str:
    rows = [
        [_text(name), *(_cell(own.get(key), f"{sign}.{_DIGITS.get(key, 3)}f") for key in keys)]
        for name, own in cells.items()
    ]
    return markdown_table([["Variant", *(_NAMES[key] for key in keys)], *rows])


def _cell(estimate: dict[str, Any] | None, form: str) -> str:
    if not estimate or estimate["value"] is None:
        return ""
    interval = estimate["ci95"] and f" ({estimate['ci95'][0]:{form}} to {estimate['ci95'][1]:{form}})"
    return f"{estimate['value']:{form}}{interval or ''}"


def write_comparison_curves(metrics: dict[str, Any], path: Path) -> None:
    """A row per group of variants, each with the first variant. Bands span the seeds."""
    trained = {name: one for name, one in metrics["variants"].items() if "curves" in one}
    reference, groups = next(iter(trained)), list(dict.fromkeys(one["group"] for one in trained.values()))
    figure = Figure(figsize=(12, 3 * len(groups)), layout="constrained")
    for group, row in zip(groups, figure.subplots(len(groups), len(_CURVES), squeeze=False), strict=True):
        shown = {name: one for name, one in trained.items() if name == reference or one["group"] == group}
        for axes, key in zip(row, _CURVES, strict=True):
            for name, one in shown.items():
                seconds, values = (
                    np.array([[point[field] for point in curve] for curve in one["curves"]])
                    for field in ("cpu_s", f"validation_{key}")
                )
                minutes = seconds.mean(axis=0) / 60
                (line,) = axes.plot(minutes, values.mean(axis=0), marker=".", label=name.replace("$", r"\$"))
                axes.fill_between(
                    minutes, values.min(axis=0), values.max(axis=0), color=line.get_color(), alpha=0.15, lw=0
                )
            axes.set(xlabel="CPU minutes of training", ylabel=f"{_NAMES[key]}, validation", xlim=(0, None))
            axes.grid(alpha=0.3)
        row[0].set_title(group, loc="left", parse_math=False)
        row[-1].legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, dpi=90)
