"""The parts of the Slicer application that `slicer-core` lacks, around its real scene and logics."""

import contextlib
import importlib
import os
import sys
import tempfile
import types
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from brainrl.imaging.sequences import MASK, role_of
from brainrl.scene.standalone import StandaloneScene
from slicer_support import pythonqt, scripted, widgets

ROOT = Path(__file__).parents[2]
MODULES = ("BrainRLLocalizer", "BrainRLClassifier")


class _Application(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()
    slicerHome = QtCore.Property(str, lambda self: sys.prefix)

    def applicationLogic(self):
        return self._logic

    def startupEnvironment(self):
        return QtCore.QProcessEnvironment.systemEnvironment()


class _DicomDatabase:
    def __init__(self):
        self.files = {}

    def fileForInstance(self, uid):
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
        slicer.util.confirmOkCancelDisplay = lambda text: self.questions.append(text) or self.consent
        slicer.util.selectModule = lambda name: self.editing.update(module=name)
        self._widgets = {"SegmentEditor": types.SimpleNamespace(editor=editor)}
        slicer.util.getModuleWidget = self._widgets.__getitem__

    def quit(self):
        self._playback.stop()
        self.application.aboutToQuit.emit()
        self._layouts.SetMRMLScene(None)
        self.standalone.close()

    def open(self, module):
        """Show a module's panel, as Slicer does when the module is selected."""
        parent = widgets.qMRMLWidget()
        QtWidgets.QVBoxLayout(parent)
        panel = getattr(__import__(module), f"{module}Widget")(pythonqt.wrap(parent))
        self._widgets[module] = panel
        panel.setup()
        parent.show()
        parent.activateWindow()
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
