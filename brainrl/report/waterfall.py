"""How each feature moved one case's probability, as a picture."""

from pathlib import Path

import numpy as np

from brainrl.classify.results import Prediction
from brainrl.report.plots import BLUE, RED, plot

_BARS = 12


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
