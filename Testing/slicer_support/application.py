"""The parts of the Slicer application that `slicer-core` lacks, around its real scene and logics."""

import os
import sys
import types
import unittest
from pathlib import Path

import slicer
from PySide6 import QtCore, QtWidgets

from brainrl.scene.standalone import StandaloneScene
from slicer_support import pythonqt, widgets

ROOT = Path(__file__).parents[2]
MODULES = ("BrainRLLocalizer", "BrainRLClassifier")


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.moduleName = type(self).__name__.removesuffix("Widget")
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass

    def resourcePath(self, name):
        return str(Path(sys.modules[self.moduleName].__file__).parent / "Resources" / name)


class ScriptedLoadableModuleLogic:
    def __init__(self):
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.moduleName)
            slicer.mrmlScene.AddNode(node)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        slicer.app.processEvents()


class _Application(QtWidgets.QApplication):
    slicerHome = QtCore.Property(str, lambda self: sys.prefix)

    def applicationLogic(self):
        return self._logic

    def startupEnvironment(self):
        return QtCore.QProcessEnvironment.systemEnvironment()


class Desktop:
    """There is one per process, as in Slicer. Settings, packages and temporary files all go under `home`.

    `questions` lists the confirmations that were shown, and each is answered with `consent`.
    """

    def __init__(self, home, module_folders=tuple(ROOT / name for name in MODULES)):
        self.home, self.scratch = home, home / "scratch"
        self.scratch.mkdir(parents=True)
        self.questions, self.consent, self.editing = [], True, {}
        self.standalone = StandaloneScene(self.scratch)
        self.scene = slicer.mrmlScene = self.standalone.scene
        self.scene.AddNode(slicer.vtkMRMLLayoutNode())
        self.application = _Application(["Slicer", "-platform", "offscreen"])
        self.application._logic = self.standalone.application
        slicer.app = pythonqt.wrap(self.application)
        logics = self.standalone.logics.items()
        slicer.modules = types.SimpleNamespace(
            **{name.lower(): types.SimpleNamespace(logic=lambda logic=logic: logic) for name, logic in logics}
        )
        self._install_modules()
        self._install_dialogs()
        sys.path += map(str, module_folders)

    def _install_modules(self):
        class StandardPaths:
            GenericDataLocation = QtCore.QStandardPaths.GenericDataLocation
            writableLocation = staticmethod(lambda location: str(self.home / "data"))

        pythonqt.install_qt(
            QUiLoader=widgets.UiLoader,
            QStandardPaths=StandardPaths,
            QSettings=lambda: QtCore.QSettings(str(self.home / "Slicer.ini"), QtCore.QSettings.IniFormat),
        )
        i18n = sys.modules["slicer.i18n"] = types.ModuleType("slicer.i18n")
        i18n.tr, i18n.translate = (lambda text: text), (lambda context, text: text)
        sys.modules["slicer.ScriptedLoadableModule"] = sys.modules[__name__]

    def _install_dialogs(self):
        editor = types.SimpleNamespace(
            setSegmentationNode=lambda node: self.editing.update(segmentation=node),
            setSourceVolumeNode=lambda node: self.editing.update(source=node),
        )
        slicer.util.confirmOkCancelDisplay = lambda text: self.questions.append(text) or self.consent
        slicer.util.selectModule = lambda name: self.editing.update(module=name)
        slicer.util.getModuleWidget = {"SegmentEditor": types.SimpleNamespace(editor=editor)}.__getitem__

    def quit(self):
        self.application.aboutToQuit.emit()
        self.standalone.close()

    def open(self, module):
        """Show a module's panel, as Slicer does when the module is selected."""
        parent = widgets.qMRMLWidget()
        QtWidgets.QVBoxLayout(parent)
        panel = getattr(__import__(module), f"{module}Widget")(pythonqt.wrap(parent))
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
