"""ROC, precision-recall, calibration, confusion and convergence plots."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from brainrl.evaluate.class_scores import scored_classes
from brainrl.report.classifier_tables import agent_figures, own_name

_DRAWN = {
    "agent": "#c0392b",
    "network": "#c0392b",
    "area_alone": "#2471a3",
    "volume_alone": "#2471a3",
    "logistic_regression": "#2471a3",
    "random_forest": "#52be80",
    "age_alone": "#7f8c8d",
}
_CALIBRATION_BINS = 6
_Curve = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def write_plots(
    classes: np.ndarray, probabilities: Mapping[str, np.ndarray], metrics: Mapping[str, Any], folder: Path
) -> None:
    """`probabilities` are [row, class] by method. With three classes, each has a panel against the rest."""
    names = list(metrics["class_names"].values())
    weights = 1 / np.bincount(classes)[classes] if metrics["equal_priors"] else np.ones(len(classes))
    observed = "observed share" + ", classes weighted alike" * metrics["equal_priors"]
    plots: dict[str, tuple[_Curve, str, str]] = {
        "roc": (
            lambda truth, scores: roc_curve(truth, scores)[:2],
            "false positive rate",
            "true positive rate",
        ),
        "precision_recall": (
            lambda truth, scores: precision_recall_curve(truth, scores)[1::-1],
            "recall",
            "precision",
        ),
        "calibration": (
            lambda truth, scores: _reliability(truth, scores, weights),
            "predicted probability",
            observed,
        ),
    }
    drawn = [name for name in _DRAWN if name in probabilities and not np.isnan(probabilities[name]).any()]
    panels = scored_classes(len(names))
    for plot, (curve, across, up) in plots.items():
        figure = _figure(len(panels))
        for axes, one in zip(figure.axes, panels, strict=True):
            truth = classes == one
            chance = [truth.mean()] * 2 if plot == "precision_recall" else [0, 1]
            axes.plot([0, 1], chance, ":", color="silver")
            for method in drawn:
                x, y = curve(truth, probabilities[method][:, one])
                marker, label = "o" * (plot == "calibration"), method.replace("_", " ")
                axes.plot(
                    x,
                    y,
                    marker=marker,
                    color=_DRAWN[method],
                    label=label,
                    zorder=2 + (method == own_name(metrics)),
                )
            axes.set(title=names[one], xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        figure.axes[0].legend(fontsize=8)
        figure.savefig(folder / f"{plot}.png", dpi=100)
    figure = _figure(1)
    _draw_confusion(
        figure.axes[0], agent_figures(metrics)["confusion"], [name.split(" (")[0] for name in names]
    )
    figure.axes[0].set_title(own_name(metrics))
    figure.savefig(folder / "confusion.png", dpi=100)


def write_convergence(selections: Mapping[str, Mapping[str, Any]], path: Path) -> None:
    """One panel for each group of features, with each optimizer's best error by round."""
    figure = _figure(len(selections))
    for axes, (group, selection) in zip(figure.axes, selections.items(), strict=True):
        for optimizer, errors in selection["convergence"].items():
            axes.plot(range(1, len(errors) + 1), errors, label=optimizer)
        axes.set(title=group, xlabel="round", ylabel="best error on the training folds")
        axes.legend(fontsize=8)
    figure.savefig(path, dpi=100)


def _figure(panels: int) -> Figure:
    figure = Figure(figsize=(4.4 * panels, 4.2), layout="constrained")
    figure.subplots(1, panels)
    return figure


def _reliability(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bins of equal weight, so that no point rests on a patient or two."""
    order = np.argsort(scores)
    before = np.cumsum(weights[order]) - weights[order]
    _, bins = np.unique((_CALIBRATION_BINS * before / weights.sum()).astype(int), return_inverse=True)
    predicted, observed, total = (
        np.bincount(bins, (weights * values)[order]) for values in (scores, truth, 1)
    )
    return predicted / total, observed / total


def _draw_confusion(axes: Axes, confusion: Mapping[str, Mapping[str, int]], names: list[str]) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count}\n{shares[row, column]:.0%}", ha="center", va="center", color=color)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true")
