"""The parts of the Slicer application that `slicer-core` lacks, around its real scene and logics."""

import contextlib
import importlib
import os
import re
import sys
import tempfile
import types
from pathlib import Path

import shiboken6
import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from brainrl.imaging.sequences import MASK, role_of
from brainrl.scene.bundle import StandaloneScene
from slicer_support import pythonqt, scripted, widgets

ROOT = Path(__file__).parents[2]
MODULES = ("BrainRLLocalizer", "BrainRLClassifier")


class _Application(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()
    _testing = False
    slicerHome = QtCore.Property(str, lambda self: sys.prefix)

    def applicationLogic(self):
        return self._logic

    def testingEnabled(self):
        return self._testing

    def startupEnvironment(self):
        return QtCore.QProcessEnvironment.systemEnvironment()


class _DicomDatabase:
    def __init__(self):
        self.files, self.isOpen = {}, True

    def fileForInstance(self, uid):
        if not self.isOpen:
            print("ERR| QSqlQuery::prepare: database not open", file=sys.stderr)
            return ""
        return self.files.get(uid, "")


def _print_qt_message(kind, context, text):
    if "This plugin does not support" not in text:  # The offscreen platform has no window manager.
        print(f"WARN| {text}", file=sys.stderr)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _list_in_hierarchy(scene, event, node):
    listed = node.IsA("vtkMRMLStorableNode") and not node.GetHideFromEditors()
    if listed and not scene.IsBatchProcessing():
        scene.GetSubjectHierarchyNode().CreateItem(scene.GetSubjectHierarchyNode().GetSceneItemID(), node)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _drop_from_hierarchy(scene, event, node):
    if not scene.IsClosing() and (item := scene.GetSubjectHierarchyNode().GetItemByDataNode(node)):
        scene.GetSubjectHierarchyNode().RemoveItem(item, False, False)


class Desktop:
    """There is one per process, as in Slicer. Settings, packages and temporary files all go under `home`.

    `questions` lists the confirmations that were shown, and each is answered with `consent`.
    `browsed` is what the user picks in a folder dialog, and `opened` lists the files sent to a browser.
    """

    def __init__(self, home):
        self.home, self.scratch = home, home / "scratch"
        self.scratch.mkdir(parents=True)
        self.questions, self.consent, self.editing, self.browsed = [], True, {}, ""
        self.opened = []
        self.standalone = StandaloneScene(self.scratch)
        self.scene = slicer.mrmlScene = self.standalone.scene
        # In Slicer, the hierarchy's plugins do these two.
        self.scene.AddObserver(self.scene.NodeAddedEvent, _list_in_hierarchy)
        self.scene.AddObserver(self.scene.NodeAboutToBeRemovedEvent, _drop_from_hierarchy)
        self._layouts = slicer.vtkMRMLLayoutLogic()
        self._layouts.SetMRMLScene(self.scene)
        QtCore.qInstallMessageHandler(_print_qt_message)
        self.application = _Application(["Slicer", "-platform", "offscreen"])
        self.application._logic = self.standalone.application
        slicer.app = pythonqt.wrap(self.application)
        slicer.dicomDatabase = _DicomDatabase()
        logics = self.standalone.logics.items()
        slicer.modules = types.SimpleNamespace(
            **{name.lower(): types.SimpleNamespace(logic=lambda logic=logic: logic) for name, logic in logics}
        )
        # In Slicer, the Sequences module has this timer.
        self._playback = QtCore.QTimer(
            interval=20, timeout=self.standalone.logics["Sequences"].UpdateAllProxyNodes
        )
        self._playback.start()
        self._install_modules()
        self._install_dialogs()
        sys.path += [str(ROOT / name) for name in MODULES]

    def _install_modules(self):
        class StandardPaths:
            GenericDataLocation = QtCore.QStandardPaths.GenericDataLocation
            writableLocation = staticmethod(lambda location: str(self.home / "data"))

        pythonqt.install_qt(
            QUiLoader=widgets.UiLoader,
            QStandardPaths=StandardPaths,
            QFileDialog=types.SimpleNamespace(getExistingDirectory=lambda parent, title: self.browsed),
            QDesktopServices=types.SimpleNamespace(openUrl=lambda url: self.opened.append(url.toLocalFile())),
            QSettings=lambda: QtCore.QSettings(str(self.home / "Slicer.ini"), QtCore.QSettings.IniFormat),
        )
        scripted.install()

    def _install_dialogs(self):
        editor = types.SimpleNamespace(
            setSegmentationNode=lambda node: self.editing.update(segmentation=node),
            setSourceVolumeNode=lambda node: self.editing.update(source=node),
        )
        slicer.util.confirmOkCancelDisplay = self._confirm
        slicer.util.selectModule = lambda name: self.editing.update(module=name)
        self._widgets = {"SegmentEditor": types.SimpleNamespace(editor=editor)}
        slicer.util.getModuleWidget = self._widgets.__getitem__

    def _confirm(self, text):
        self.questions.append(text)
        return self.consent and not self.application._testing  # Under --testing, the real one says no.

    def add_data(self, path):
        """Load an image as Add Data does: its progress dialog runs the event loop inside `AddNode`."""
        tag = self.scene.AddObserver(
            self.scene.NodeAddedEvent, lambda *event: self.application.processEvents()
        )
        node = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.name.split(".")[0])
        self.scene.RemoveObserver(tag)
        self.standalone.application.GetSelectionNode().SetActiveVolumeID(node.GetID())
        self.standalone.application.PropagateVolumeSelection()
        return node

    def save_files(self, path):
        """Save as the Save dialog does: each node into a file of its name, and hidden ones not at all."""
        self.scene.SetRootDirectory(str(path.parent))
        for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
            if not node.GetHideFromEditors() and node.AddDefaultStorageNode() and node.GetStorageNode():
                storage = node.GetStorageNode()
                name = re.sub(r"[^\w .()-]", "", node.GetName(), flags=re.ASCII).lower()  # As on Windows.
                storage.SetFileName(str(path.parent / f"{name}.{storage.GetDefaultWriteFileExtension()}"))
                assert storage.WriteData(node)
        assert self.scene.Commit(str(path))

    def place(self, *points_ras_mm):
        """Click in a view. As in Slicer, the active node is used only if it is of the kind being placed."""
        selection = self.standalone.application.GetSelectionNode()
        node, kind = (
            self.scene.GetNodeByID(selection.GetActivePlaceNodeID()),
            selection.GetActivePlaceNodeClassName(),
        )
        node = node if node and node.IsA(kind) else self.scene.AddNewNodeByClass(kind)
        for point in points_ras_mm:
            node.AddControlPoint(point)

    def reload(self, panel):
        """The Reload button sets a new widget up in the same place, and does not enter it."""
        panel.cleanup()
        self._widgets[panel.moduleName] = type(panel)(panel.parent)
        self._widgets[panel.moduleName].setup()
        return self._widgets[panel.moduleName]

    def unload(self, panel):
        """The first step of quitting. Running jobs end only afterward."""
        panel.cleanup()
        shiboken6.delete(panel.parent.native)

    def quit(self):
        self._playback.stop()
        self.application.aboutToQuit.emit()
        self._layouts.SetMRMLScene(None)
        self.standalone.close()

    def open(self, module):
        """Show a module's panel, as Slicer does when the module is selected."""
        parent = widgets.ModuleWidget()
        QtWidgets.QVBoxLayout(parent)
        panel = getattr(__import__(module), f"{module}Widget")(pythonqt.wrap(parent))
        self._widgets[module] = panel
        panel.setup()
        parent.show()
        parent.activateWindow()
        parent.setProperty("isEntered", True)
        panel.enter()
        return panel


def write_launcher(folder, python=sys.executable):
    """A `PythonSlicer` that, like the real one, runs the interpreter as its child. Returns the new PATH."""
    folder.mkdir(parents=True, exist_ok=True)
    launcher = folder / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n"{python}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@contextlib.contextmanager
def running_desktop():
    """For scripts: a desktop in a temporary home, whose worker runs in this Python."""
    with tempfile.TemporaryDirectory() as home:
        desktop = Desktop(Path(home))
        importlib.import_module("BrainRLCommon.settings").setOtherPython(sys.executable)
        try:
            yield desktop
        finally:
            desktop.quit()


def load_case(folder):
    """Load a case's images with Slicer's own readers, and return its reference segmentation."""
    paths = {role_of(path.name): str(path) for path in sorted(folder.glob("*.nii*"))}
    reference = slicer.modules.segmentations.logic().LoadSegmentationFromFile(paths.pop(MASK))
    reference.SetDisplayVisibility(False)
    for path in paths.values():
        slicer.modules.volumes.logic().AddArchetypeVolume(path, Path(path).name.split(".")[0])
    return reference
