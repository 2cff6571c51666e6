"""Experience replay."""

import numpy as np
import torch
from torch import Tensor


class ReplayBuffer:
    """The latest `capacity` transitions, as named arrays with one row each."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.added = 0
        self.columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, **batch: np.ndarray) -> None:
        count = len(next(iter(batch.values())))
        rows = (self.added + np.arange(count)) % self.capacity
        for name, values in batch.items():
            if name not in self.columns:
                self.columns[name] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
            self.columns[name][rows] = values
        self.added += count

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        rows = rng.integers(len(self), size=count)
        return {name: values[rows] for name, values in self.columns.items()}

    def state_dict(self) -> dict[str, Tensor]:
        columns = {name: torch.from_numpy(values) for name, values in self.columns.items()}
        return {"added": torch.tensor(self.added), **columns}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.added = int(state["added"])
        self.columns = {name: values.numpy().copy() for name, values in state.items() if name != "added"}
