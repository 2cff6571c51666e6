"""Keeps results on their own patient's images and under their own names, whichever module is open."""

import functools

import qt
import slicer
import vtk

from brainrl.scene.imported import adopt_imported
from brainrl.scene.nodes import nodes_of_class
from brainrl.scene.ownership import confine_to_own_images
from brainrl.scene.studies import images_in, note_folder
from BrainRLCommon.watcher import Watcher


class SceneGuard:
    def __init__(self) -> None:
        scene = slicer.mrmlScene
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._confine)
        changes = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._scene = Watcher(changes, self._confineSoon)
        self._layers = Watcher([vtk.vtkCommand.ModifiedEvent], self._confineSoon)
        self._imports = Watcher([scene.EndImportEvent], lambda: adopt_imported(scene))
        self._scene.watch([scene])
        self._imports.watch([scene])
        adopt_imported(scene)  # One that was named on Slicer's command line is open already.
        self._confine()
        slicer.app.connect("aboutToQuit()", self._stop)

    def _confineSoon(self) -> None:
        self._timer.start(0)

    def _confine(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._layers.watch(nodes_of_class(slicer.mrmlScene, "vtkMRMLSliceCompositeNode"))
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
