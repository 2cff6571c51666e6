"""To be deleted, once training calls `figures.dice_figures`."""

from brainrl.report.figures import dice_figures as dice_figures
