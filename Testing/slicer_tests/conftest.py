import re
import sys

import pytest
from slicer_support import pythonqt
from slicer_support.application import Desktop
from slicer_support.driving import finish

from brainrl.imaging.phantom import phantom_study


@pytest.fixture(scope="session")
def desktop(tmp_path_factory):
    desktop = Desktop(tmp_path_factory.mktemp("slicer"))
    yield desktop
    desktop.quit()


@pytest.fixture
def scene(desktop, capfd):
    """An empty scene. The test fails if VTK complains, since Slicer would show that in its error log."""
    desktop.consent = True
    desktop.questions.clear()
    pythonqt.slot_errors.clear()
    yield desktop.scene
    desktop.scene.Clear()
    if pythonqt.slot_errors:
        raise pythonqt.slot_errors[0]
    complaints = re.findall(r"(?:ERR\||WARN\||Traceback).*", capfd.readouterr().err)
    assert [line for line in complaints if "X server" not in line] == []


@pytest.fixture
def reopen(scene, tmp_path):
    def save_close_and_open():
        assert scene.WriteToMRB(str(tmp_path / "saved.mrb"))
        scene.Clear()
        assert scene.ReadFromMRB(str(tmp_path / "saved.mrb"), False)

    return save_close_and_open


@pytest.fixture
def open_panel(desktop, scene):
    """Opens a module. Its worker runs in this Python, and stays loaded from test to test."""
    from BrainRLCommon import settings

    panels = []

    def open_module(name):
        panels.append(desktop.open(name))
        return panels[-1]

    settings.setOtherPython(sys.executable)
    yield open_module
    for panel in panels:
        panel.logic.workers.training.stop()
        panel.logic.cancel()
        finish(panel)
        panel.cleanup()
        panel.parent.close()


@pytest.fixture
def localizer(open_panel):
    return open_panel("BrainRLLocalizer")


@pytest.fixture(scope="session")
def phantom():
    """The volumes and labels of a coarse synthetic study, with the demo's lesion on the left."""
    return phantom_study(1, spacing_mm=2)
