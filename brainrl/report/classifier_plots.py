"""ROC, precision-recall, calibration, confusion and convergence plots."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from brainrl.evaluate.class_scores import scored_classes
from brainrl.report.classifier_tables import agent_figures, own_name
from brainrl.report.plots import BLUE, GRAY, GREEN, RED, UNIT_SQUARE, plot

_COLORS = {
    **dict.fromkeys(("agent", "network"), RED),
    **dict.fromkeys(("area_alone", "volume_alone", "logistic_regression"), BLUE),
    "random_forest": GREEN,
    "age_alone": GRAY,
}
_CALIBRATION_BINS = 6


def write_plots(
    classes: np.ndarray, probabilities: Mapping[str, np.ndarray], metrics: Mapping[str, Any], folder: Path
) -> None:
    """`probabilities` are [row, class] by method. With three classes, each has a panel against the rest."""
    names = list(metrics["class_names"].values())
    weights = 1 / np.bincount(classes)[classes] if metrics["equal_priors"] else np.ones(len(classes))
    observed = "observed share" + ", classes weighted alike" * metrics["equal_priors"]
    curves = {
        "roc": (roc_curve, "false positive rate", "true positive rate"),
        "precision_recall": (lambda *given: precision_recall_curve(*given)[1::-1], "recall", "precision"),
        "calibration": (partial(_reliability, weights=weights), "predicted probability", observed),
    }
    drawn = [name for name in _COLORS if name in probabilities and not np.isnan(probabilities[name]).any()]
    scored, own = scored_classes(len(names)), own_name(metrics)
    for kind, (curve, across, up) in curves.items():
        with plot(folder / f"{kind}.png", len(scored)) as panels:
            for axes, one in zip(panels, scored, strict=True):
                truth, marker = classes == one, "o" * (kind == "calibration")
                chance = [truth.mean()] * 2 if kind == "precision_recall" else [0, 1]
                axes.plot([0, 1], chance, ":", color="silver")
                for method in drawn:
                    x, y, *_ = curve(truth, probabilities[method][:, one])
                    style = {"color": _COLORS[method], "zorder": 2 + (method == own)}
                    axes.plot(x, y, marker=marker, label=method.replace("_", " "), **style)
                axes.set(title=names[one], xlabel=across, ylabel=up, **UNIT_SQUARE)
            panels[0].legend(fontsize=8)
    with plot(folder / "confusion.png") as (axes,):
        _draw_confusion(axes, agent_figures(metrics)["confusion"], [name.split(" (")[0] for name in names])
        axes.set_title(own)


def write_convergence(selections: Mapping[str, Mapping[str, Any]], path: Path) -> None:
    """One panel for each group of features, with each optimizer's best error by round."""
    with plot(path, len(selections)) as panels:
        for axes, (group, selection) in zip(panels, selections.items(), strict=True):
            for optimizer, errors in selection["convergence"].items():
                axes.plot(range(1, len(errors) + 1), errors, label=optimizer)
            axes.set(title=group, xlabel="round", ylabel="best error on the training folds")
            axes.legend(fontsize=8)


def _reliability(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bins of equal weight, so that no point rests on a patient or two."""
    order = np.argsort(scores)
    before = np.cumsum(weights[order]) - weights[order]
    _, bins = np.unique((_CALIBRATION_BINS * before / weights.sum()).astype(int), return_inverse=True)
    predicted, observed, total = (
        np.bincount(bins, (weights * values)[order]) for values in (scores, truth, 1)
    )
    return predicted / total, observed / total


def _draw_confusion(axes: Any, confusion: Mapping[str, Mapping[str, int]], names: list[str]) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count}\n{shares[row, column]:.0%}", ha="center", va="center", color=color)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true")
