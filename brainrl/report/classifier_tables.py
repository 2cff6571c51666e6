"""A classifier's figures as Markdown, which also reads well in a terminal."""

from collections.abc import Mapping
from typing import Any

from brainrl.report.figures import markdown_table

_FIGURES = {
    "accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "precision": "Precision",
    "recall": "Recall", "f1": "F1", "auc": "AUC", "brier": "Brier score", "concordance_index": "Concordance",
}  # fmt: skip
_HEADLINE = ("balanced_accuracy", "auc", "concordance_index")
_SECTIONS = {"baselines": "Baselines", "ablation": "Q-network variants", "sequences": "Fusion of sequences"}


def agent_figures(metrics: Mapping[str, Any]) -> Mapping[str, Any]:
    figures: Mapping[str, Any] = metrics.get("cross_validation") or metrics["held_out"]
    return figures


def own_name(metrics: Mapping[str, Any]) -> str:
    """What the method under test is called."""
    return str(metrics.get("method", "agent"))


def headline_text(metrics: Mapping[str, Any]) -> str:
    methods = {own_name(metrics): agent_figures(metrics), **metrics["baselines"]}
    return f"{_protocol(metrics)}\n{_figure_table(methods, _HEADLINE)}"


def report_text(metrics: Mapping[str, Any]) -> str:
    parts = [f"# {metrics['task'].capitalize()}", metrics["scope"], _protocol(metrics)]
    parts += [f"- Warning: {warning}" for warning in metrics["warnings"]]
    for section in filter(metrics.__contains__, _SECTIONS):
        methods = {own_name(metrics): agent_figures(metrics), **metrics[section]}
        parts += [
            f"## {_SECTIONS[section]}",
            _figure_table(methods, tuple(_FIGURES)),
            _test_table(own_name(metrics), metrics[section]),
        ]
    if absent := metrics.get("not_installed"):
        parts.append(f"Not installed, so not run: {', '.join(absent)}.")
    parts += [f"![{name}]({name}.png)" for name in ("roc", "precision_recall", "calibration", "confusion")]
    return "\n\n".join(parts) + "\n"


def _protocol(metrics: Mapping[str, Any]) -> str:
    figures = agent_figures(metrics)
    how = (
        "{repeats} x {folds}-fold cross-validation".format(**figures)
        if "folds" in figures
        else "Held-out test"
    )
    counts = ", ".join(
        f"{count} {metrics['class_names'][name]}" for name, count in metrics["patients"].items()
    )
    return f"{how} on {figures['n']} patients: {counts}. In brackets: 95% intervals."


def _figure_table(methods: Mapping[str, Mapping[str, Any]], wanted: tuple[str, ...]) -> str:
    shown = [name for name in wanted if name in next(iter(methods.values()))]
    rows = [
        [method, *(_estimate(figures[name], figures["ci95"][name]) for name in shown)]
        for method, figures in methods.items()
    ]
    return _table([["Method", *map(_FIGURES.__getitem__, shown)], *rows])


def _test_table(own: str, methods: Mapping[str, Mapping[str, Any]]) -> str:
    leads = next(iter(methods.values()))["agent_lead"]
    rows = [
        [
            f"{own.capitalize()} against",
            *(f"Lead in {_FIGURES[name]}" for name in leads),
            "McNemar p",
            "DeLong p",
        ]
    ]
    for method, figures in methods.items():
        delong = ", ".join("undefined" if p is None else f"{p:.2g}" for p in figures["delong_p"].values())
        gaps = (_estimate(lead["value"], lead["ci95"]) for lead in figures["agent_lead"].values())
        rows.append([method, *gaps, f"{figures['mcnemar_p']:.2g}", delong])
    return _table(rows)


def _estimate(value: float, interval: list[float]) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(value, *interval)


def _table(rows: list[list[str]]) -> str:
    return markdown_table([[cell.replace("_", " ") for cell in row] for row in rows])
