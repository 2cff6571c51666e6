"""How jobs report progress and time, and how they are cancelled."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Update:
    """`done` of `total` units of `stage` are finished. `metrics` is a point of the learning curves."""

    stage: str
    done: int = 0
    total: int = 1
    metrics: Mapping[str, float] = field(default_factory=dict)


Progress = Callable[[Update], None]
"""Called often during a job. It cancels the job by raising `brainrl.errors.Cancelled`."""


def silent(update: Update) -> None:
    """Ignore progress."""


def track(items: Sequence[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(Update(stage, done, len(items)))
        yield item
    progress(Update(stage, len(items), len(items)))


class Stopwatch:
    """Announces the stages of a job and adds up their seconds."""

    def __init__(self, progress: Progress = silent) -> None:
        self.progress = progress
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.progress(Update(name))
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start
        self.progress(Update(name, 1))
