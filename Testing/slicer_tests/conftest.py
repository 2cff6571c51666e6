import re
import sys

import pytest
from slicer_support import pythonqt
from slicer_support.application import Desktop
from slicer_support.driving import finish

from brainrl.imaging.geometry import Box, Volume, as_slices
from brainrl.imaging.synthetic.phantom import phantom_study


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
        panel.logic.workers.cohort.stop()
        panel.logic.cancel()
        finish(panel)
        panel.cleanup()
        panel.parent.close()


@pytest.fixture
def localizer(open_panel):
    return open_panel("BrainRLLocalizer")


@pytest.fixture
def warm_training(open_panel, monkeypatch):
    """Trains in the worker that is loaded already, which spares a test the start of a process."""
    from BrainRLCommon.workers import sharedWorkers

    monkeypatch.setattr(sharedWorkers(), "training", sharedWorkers().review)


@pytest.fixture(scope="session")
def slab():
    """The volumes and labels of the coarse slices through the demo's lesion, which are quick to search."""
    volumes, labels = phantom_study(1, spacing_mm=2)
    bounds = labels.grid.bounds_of(Box.aligned((0, 2, 32), (160, 110, 56))).round().astype(int)

    def cut(volume):
        return Volume(volume.array[as_slices(bounds)], volume.grid.crop(bounds).affine)

    return {name: cut(volume) for name, volume in volumes.items()}, cut(labels)
