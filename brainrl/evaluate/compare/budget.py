"""Training for a fixed CPU time, whatever one update costs."""

import time
from collections import defaultdict
from typing import Any

import numpy as np

from brainrl.rl.training import Trainer

_UNKNOWN_LENGTH = 1_000_000


class Budgeted:
    """A `Trainer` whose steps are equal shares of `cpu_s`. Only `trainer`'s updates are charged.

    It counts this thread's time, which other work on the machine does not add to. So run it on one thread.
    """

    def __init__(self, trainer: Trainer, cpu_s: float) -> None:
        self.trainer, self.cpu_s = trainer, cpu_s
        self.spent_s, self.updates = 0.0, 0

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        measured = defaultdict(list)
        while self.spent_s < self.cpu_s * (step + 1) / steps:
            # Schedules follow updates done over updates in all, which this makes the share of time spent.
            affordable = self.updates * self.cpu_s / self.spent_s if self.spent_s else _UNKNOWN_LENGTH
            started = time.thread_time()
            for name, value in self.trainer.update(self.updates, int(affordable) + 1, rng).items():
                measured[name].append(value)
            self.spent_s += time.thread_time() - started
            self.updates += 1
        return {name: float(np.mean(values)) for name, values in measured.items()} | {"cpu_s": self.spent_s}

    def state_dict(self) -> dict[str, Any]:
        return {"trainer": self.trainer.state_dict(), "spent_s": self.spent_s, "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.trainer.load_state_dict(state["trainer"])
        self.spent_s, self.updates = state["spent_s"], state["updates"]
