"""The base of both modules' widgets."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from brainrl.errors import InputError
from brainrl.scene.nodes import Node
from brainrl.scene.ownership import foreign_nodes, internal_nodes
from brainrl.worker.client import Worker
from brainrl.worker.job import Job
from BrainRLCommon import settings
from BrainRLCommon.section import Section, StatusSection
from BrainRLCommon.watchers import Watcher, singleShot
from BrainRLCommon.widgets import Widget

_ADDED = (slicer.vtkMRMLScene.NodeAddedEvent,)
_SCENE_EVENTS = (slicer.vtkMRMLScene.NodeRemovedEvent, slicer.vtkMRMLScene.EndBatchProcessEvent)
_FIRST, _LAST = 1000.0, -1000.0
_NODE_EVENTS = (vtk.vtkCommand.ModifiedEvent, slicer.vtkMRMLMarkupsNode.PointModifiedEvent)


class Panel(ScriptedLoadableModuleWidget):
    """Subclasses set `logicClass` and `preloaded`, and add their sections in `addSections`."""

    logicClass: Callable[[], Any]
    preloaded: tuple[str, ...]

    def setup(self) -> None:
        super().setup()
        self.logic = self.logicClass()
        self.sections: list[Section] = []
        self.selectors: list[Widget] = []
        self.bindings: list[tuple[Widget, str]] = []
        self._busy = self.isClosed = False
        self._entered, self._adding = False, 0
        self._scene = [
            Watcher(_SCENE_EVENTS, self.refreshSoon),
            Watcher(_ADDED, lambda: self._countAdding(1), _FIRST),
            Watcher(_ADDED, lambda: self._countAdding(-1), _LAST),
        ]
        self._nodes = Watcher(_NODE_EVENTS, self.refreshSoon)
        self._timer = singleShot(self.refresh)
        self.ui, workers = self.loadForm(self.layout, ""), self.logic.workers
        self.status = StatusSection(
            self, self.ui.statusSlot, [workers.review, workers.setup], self.logic.cancel
        )
        self.addSections()
        workers.observers.append(self._onJob)
        if self.parent.isEntered:  # Reload makes a new widget, and does not enter it.
            self.enter()

    def addSections(self) -> None:
        raise NotImplementedError

    def watchedNodes(self) -> Iterable[Node]:
        """The nodes, beside the parameter node, whose changes the panel shows."""
        return ()

    def loadForm(self, layout: Any, form: str) -> Any:
        """Add the module's own Designer file, or else the shared one. Returns its widgets by name."""
        own = Path(self.resourcePath(f"UI/{self.moduleName}{form}.ui"))
        widget = slicer.util.loadUI(str(own if own.is_file() else Path(__file__).parent / f"UI/{form}.ui"))
        layout.addWidget(widget)
        widget.setMRMLScene(slicer.mrmlScene)
        return slicer.util.childWidgetVariables(widget)

    def enter(self) -> None:
        self._entered, self._adding = True, 0
        for watcher in self._scene:
            watcher.watch([slicer.mrmlScene])
        self.logic.preload(*self.preloaded)
        self.refresh()

    def exit(self) -> None:
        """A hidden panel costs nothing and holds on to no node. `enter` catches up."""
        self._entered = False
        for watcher in (*self._scene, self._nodes):
            watcher.watch([])
        for section in self.sections:
            section.release()

    def cleanup(self) -> None:
        """On quitting, Slicer deletes the widgets before it ends the jobs that report to them."""
        self.exit()
        self._timer.stop()
        self.isClosed = True
        self.logic.workers.observers.remove(self._onJob)

    def act(self, action: Callable[[], Any], status: StatusSection | None = None) -> None:
        """Do what the user asked. Widgets also signal when `refresh` changes them: ignore that."""
        if self._busy or slicer.mrmlScene.IsBatchProcessing():
            return
        status = status or self.status
        status.showMessage("")
        self._busy = True
        try:
            action()
        except settings.SetupNeeded:
            self.offerSetup(action)
        except InputError as error:
            status.showError(error)
        finally:
            self._busy = False
        self.refresh()

    def offerSetup(self, afterwards: Callable[[], Any] = lambda: None) -> None:
        if settings.askToInstall():
            self.logic.installPackages().also(lambda packages: self.act(afterwards))
        else:
            self.status.showMessage(_("Nothing was installed. Settings can also point to another Python."))

    def refreshSoon(self) -> None:
        if not self.isClosed:
            self._timer.start()

    def refresh(self) -> None:
        if self._busy or self._adding or not self._entered or slicer.mrmlScene.IsBatchProcessing():
            return
        self._busy = True
        try:
            self.logic.followScene()
            unfit = internal_nodes(slicer.mrmlScene) | foreign_nodes(slicer.mrmlScene, self.logic.volumes)
            hidden = sorted(node.GetID() for node in unfit)
            for proxy in (selector.sortFilterProxyModel() for selector in self.selectors):
                if list(proxy.hiddenNodeIDs) != hidden:
                    proxy.hiddenNodeIDs = hidden
            for selector, role in self.bindings:
                selector.setCurrentNode(self.logic.chosen(role))
            for section in self.sections:
                section.refresh()
            self._nodes.watch([self.logic.getParameterNode(), *self.watchedNodes()])
        except InputError as error:
            self.status.showError(error)
        finally:
            self._busy = False
            self._timer.stop()

    def _countAdding(self, change: int) -> None:
        """Add Data runs the event loop inside `AddNode`, when nothing tells the node's patient yet."""
        self._adding += change
        self.refreshSoon()

    def _onJob(self, worker: Worker, job: Job) -> None:
        job.observers.append(lambda job: self.refreshSoon() if job.done else None)
        for section in self.sections:
            if isinstance(section, StatusSection) and worker in section.workers:
                job.observers.append(section.notify)
        self.refreshSoon()
