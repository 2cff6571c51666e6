"""To be deleted, once training calls `figures.bilateral_figures` with its target's name."""

from functools import partial

from brainrl.report.figures import bilateral_figures

headline_figures = partial(bilateral_figures, target="hippocampus")
