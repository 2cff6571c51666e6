"""Observers of the scene, and the guard that uses them whichever module is open."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import qt
import slicer
import vtk

from brainrl.scene.nodes import nodes_of_class
from brainrl.scene.ownership import adopt_imported, confine_to_own_images
from brainrl.scene.studies import images_in, note_folder
from brainrl.scene.views import LAYERS


class Watcher:
    """Slicer's `VTKObservationMixin` keeps every node it has observed alive until all observers go."""

    def __init__(self, events: Sequence[int], callback: Callable[[], None], priority: float = 0.0) -> None:
        self._events, self._callback, self._priority = events, callback, priority
        self._tags: dict[Any, list[int]] = {}

    def watch(self, objects: Iterable[Any]) -> "Watcher":
        """Observe these, and no others."""
        wanted = set(objects) - {None}
        for gone in self._tags.keys() - wanted:
            for tag in self._tags.pop(gone):
                gone.RemoveObserver(tag)
        for new in wanted - self._tags.keys():
            self._tags[new] = [new.AddObserver(event, self._notify, self._priority) for event in self._events]
        return self

    def _notify(self, caller: Any, event: str) -> None:
        self._callback()


def singleShot(callback: Callable[[], None]) -> Any:
    """A timer that calls back once, in the event loop's next turn, however often it was started."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", callback)
    return timer


class SceneGuard:
    """Keeps results on their own patient's images and under their own names."""

    def __init__(self) -> None:
        scene, self._timer = slicer.mrmlScene, singleShot(self._confine)
        changes = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._scene = Watcher(changes, self._timer.start).watch([scene])
        self._layers = Watcher([vtk.vtkCommand.ModifiedEvent], self._timer.start)
        self._imports = Watcher([scene.EndImportEvent], lambda: adopt_imported(scene)).watch([scene])
        adopt_imported(scene)  # One that was named on Slicer's command line is open already.
        self._confine()
        slicer.app.connect("aboutToQuit()", self._stop)

    def _confine(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._layers.watch(nodes_of_class(slicer.mrmlScene, LAYERS))
            for image in images_in(slicer.mrmlScene):
                note_folder(image)
            confine_to_own_images(slicer.mrmlScene)
            self._timer.stop()

    def _stop(self) -> None:
        for watcher in (self._scene, self._layers, self._imports):
            watcher.watch([])
        self._timer.stop()


@functools.cache
def guardScene() -> SceneGuard:
    return SceneGuard()
