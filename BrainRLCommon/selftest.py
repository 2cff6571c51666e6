"""The base of the self-tests, which Slicer's Self Tests module and CTest run. They download only packages."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from BrainRLCommon import settings


class SelfTest(ScriptedLoadableModuleTest):
    """Closes the scene, loads the demo study, and runs the subclass's `test_demo`."""

    logicClass: Callable[[], Any]

    def runTest(self) -> None:
        self.setUp()
        self.test_demo()

    def setUp(self) -> None:
        self.logic = self.logicClass()
        if not settings.isSetUp() and settings.askToInstall():
            self.logic.installPackages().wait()
        hasData = slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLVolumeNode")
        if hasData and not settings.confirm(_("The self-test closes the scene. Go on?")):
            self.skipTest("the scene was kept")
        slicer.mrmlScene.Clear()
        self.logic.loadDemo().wait()

    def saveAndReopen(self) -> None:
        self.delayDisplay("Saving and reopening the scene")
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "demo.mrb")
            self.assertTrue(slicer.mrmlScene.WriteToMRB(path))
            slicer.mrmlScene.Clear()
            self.assertTrue(slicer.mrmlScene.ReadFromMRB(path, False))
