"""Observes a changing set of VTK objects."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any


class Watcher:
    """Slicer's `VTKObservationMixin` keeps every node it has observed alive until all observers go."""

    def __init__(self, events: Sequence[int], callback: Callable[[], None], priority: float = 0.0) -> None:
        self._events, self._callback, self._priority = events, callback, priority
        self._tags: dict[Any, list[int]] = {}

    def watch(self, objects: Iterable[Any]) -> None:
        """Observe these, and no others."""
        wanted = set(objects) - {None}
        for gone in self._tags.keys() - wanted:
            for tag in self._tags.pop(gone):
                gone.RemoveObserver(tag)
        for new in wanted - self._tags.keys():
            self._tags[new] = [new.AddObserver(event, self._notify, self._priority) for event in self._events]

    def _notify(self, caller: Any, event: str) -> None:
        self._callback()
