"""BrainRL's engine. The jobs are in `brainrl.jobs`."""

__version__ = "0.3.0"
