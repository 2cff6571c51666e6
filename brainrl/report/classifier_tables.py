"""A classifier's figures as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from brainrl.report.blocks import TableBlock, Text, as_text, estimate_text, figure_title, grid, label

PLOTS = ("roc", "precision_recall", "calibration", "confusion")
_FIGURES = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "brier", "concordance_index")
_HEADLINE = ("balanced_accuracy", "auc", "concordance_index")
_SECTIONS = {"baselines": "Baselines", "ablation": "Q-network variants", "sequences": "Fusion of sequences"}


def agent_figures(metrics: Mapping[str, Any]) -> Mapping[str, Any]:
    figures: Mapping[str, Any] = metrics.get("cross_validation") or metrics["held_out"]
    return figures


def own_name(metrics: Mapping[str, Any]) -> str:
    """What the method under test is called."""
    return str(metrics.get("method", "agent"))


def headline_text(metrics: Mapping[str, Any]) -> str:
    return f"{_protocol(metrics)}\n{as_text([_figure_table(metrics, 'baselines', _HEADLINE)])}"


def classifier_blocks(metrics: Mapping[str, Any]) -> Iterator[Text | TableBlock]:
    yield Text(_protocol(metrics))
    for section in filter(metrics.__contains__, _SECTIONS):
        yield Text(_SECTIONS[section], "h3")
        yield _figure_table(metrics, section, _FIGURES)
        yield _test_table(own_name(metrics), metrics[section])
    if absent := metrics.get("not_installed"):
        yield Text(f"Not installed, so not run: {', '.join(absent)}.")


def report_text(metrics: Mapping[str, Any]) -> str:
    protocol, *figures = classifier_blocks(metrics)
    warnings = (Text(f"- Warning: {warning}") for warning in metrics["warnings"])
    head = (Text(metrics["task"].capitalize(), "h1"), Text(metrics["scope"]), protocol, *warnings)
    return as_text([*head, *figures, *(Text(f"![{name}]({name}.png)") for name in PLOTS)]) + "\n"


def _protocol(metrics: Mapping[str, Any]) -> str:
    figures = agent_figures(metrics)
    how = "{repeats} x {folds}-fold cross-validation" if "folds" in figures else "Held-out test"
    counts = ", ".join(f"{n} {metrics['class_names'][name]}" for name, n in metrics["patients"].items())
    return f"{how.format(**figures)} on {figures['n']} patients: {counts}. In brackets: 95% intervals."


def _figure_table(metrics: Mapping[str, Any], section: str, wanted: tuple[str, ...]) -> TableBlock:
    titles = {key: figure_title(key) for key in wanted if key in agent_figures(metrics)}
    rows = {
        method.replace("_", " "): {
            key: estimate_text({"value": own[key], "ci95": own["ci95"][key]}, counted=False) for key in titles
        }
        for method, own in {own_name(metrics): agent_figures(metrics), **metrics[section]}.items()
    }
    return grid("Method", titles, rows)


def _test_table(own: str, methods: Mapping[str, Mapping[str, Any]]) -> TableBlock:
    leads = [f"Lead in {figure_title(key)}" for key in next(iter(methods.values()))["agent_lead"]]
    rows = []
    for method, figures in methods.items():
        delong = ", ".join("undefined" if p is None else f"{p:.2g}" for p in figures["delong_p"].values())
        gaps = (estimate_text(lead, counted=False) for lead in figures["agent_lead"].values())
        rows.append([method.replace("_", " "), *gaps, f"{figures['mcnemar_p']:.2g}", delong])
    return TableBlock([f"{label(own)} against", *leads, "McNemar p", "DeLong p"], rows)
