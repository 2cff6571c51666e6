"""The one training loop: seeds, learning curves, progress, checkpoints and resuming."""

import hashlib
import io
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from brainrl.errors import Cancelled, InputError
from brainrl.progress import Progress, Update, silent
from brainrl.rl.optimizer import Optimizer
from brainrl.storage.staging import staged_output

CHECKPOINT_INTERVAL_S = 60
CURVE_POINTS = 40
VALIDATIONS = 5

Curve = list[dict[str, float]]


class Trainer(Protocol):
    def update(self, step: int, steps: int, rng: np.random.Generator) -> Mapping[str, float]:
        """Learn from one batch, drawing every random number from `rng`. Return what was measured."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values only, and never an image: this is written to disk."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class NetworkTrainer:
    """The state of a `Trainer` that has one network."""

    network: Any
    optimizer: Optimizer

    def state_dict(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def checkpoint_folder(out: Path, settings: Iterable[str], inputs: Iterable[Path]) -> Path:
    """Where a run keeps its checkpoints. Other settings, or a changed file in `inputs`, start afresh."""
    identity = [*settings, *((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in inputs)]
    folder = out / f"checkpoints-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"
    with staged_output(folder):  # Fails now if the folder cannot be written.
        return folder


def run_training(
    trainer: Trainer,
    steps: int,
    *,
    stage: str,
    seed: int = 0,
    checkpoint: Path | None = None,
    validate: Callable[[], Mapping[str, float]] | None = None,
    progress: Progress = silent,
) -> Curve:
    """Train up to `steps`, going on from `checkpoint` if it exists, and return the learning curves.

    Each step has its own random stream, so a resumed run ends exactly as an unbroken one.
    """
    state = _resume(trainer, checkpoint)
    curve: Curve = state["curve"]
    recent: defaultdict[str, list[float]] = defaultdict(list, state["recent"])
    saved_at = time.monotonic()

    def save(done: int) -> None:
        if checkpoint:
            with staged_output(checkpoint.parent, renew=True) as staging:
                content = {"done": done, "curve": curve, "recent": dict(recent)}
                stored = (
                    io.BytesIO()
                )  # Writing for itself, torch would hide a full disk behind a RuntimeError.
                torch.save({**content, "trainer": trainer.state_dict()}, stored)
                (staging / checkpoint.name).write_bytes(stored.getbuffer())

    for old_point in curve:
        progress(Update(stage, int(old_point["step"]), steps, old_point))
    for done in range(state["done"] + 1, steps + 1):
        rng = np.random.default_rng([seed, done])
        with seeded(int(rng.integers(2**31))):
            for name, value in trainer.update(done - 1, steps, rng).items():
                recent[name].append(float(value))
        point: dict[str, float] = {}
        if _is_due(done, steps, CURVE_POINTS):
            point = {"step": done, **{name: float(np.mean(values)) for name, values in recent.items()}}
            recent.clear()
            curve.append(point)
        try:
            if validate and _is_due(done, steps, VALIDATIONS):
                point.update(validate())
            progress(Update(stage, done, steps, point))
        except Cancelled:
            save(done)
            raise
        if done == steps or time.monotonic() - saved_at > CHECKPOINT_INTERVAL_S:
            save(done)
            saved_at = time.monotonic()
    return curve


@dataclass(frozen=True)
class TrainingRun:
    """`steps_scale` multiplies every stage's length."""

    checkpoints: Path
    seed: int
    steps_scale: float
    progress: Progress

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.steps_scale)) if count else 0

    def stage(
        self, name: str, trainer: Trainer, steps: int, validate: Callable[[], Mapping[str, float]]
    ) -> Curve:
        return run_training(
            trainer,
            self.scaled(steps),
            stage=f"Training the {name}",
            seed=self.seed,
            checkpoint=self.checkpoints / f"{name.replace(' ', '-')}.pt",
            validate=validate,
            progress=self.progress,
        )


def _is_due(done: int, steps: int, times: int) -> bool:
    return done * times // steps > (done - 1) * times // steps


def _resume(trainer: Trainer, checkpoint: Path | None) -> dict[str, Any]:
    if not (checkpoint and checkpoint.exists()):
        return {"done": 0, "curve": [], "recent": {}}
    try:
        state: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
        trainer.load_state_dict(state.pop("trainer"))
    except (RuntimeError, pickle.UnpicklingError, EOFError, KeyError, OSError) as error:
        raise InputError("damaged or from another run; delete it to start over", about=checkpoint) from error
    return state
