import re

import pytest
from slicer_support import pythonqt
from slicer_support.application import Desktop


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
