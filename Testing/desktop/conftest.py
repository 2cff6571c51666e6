"""These tests use the Slicer application that `SLICER` names, on real studies."""

import os
import tempfile
from pathlib import Path

import pytest
from slicer_support.desktop import Slicer, virtual_screen


@pytest.fixture(scope="session")
def display():
    if not os.environ.get("SLICER"):
        pytest.skip("set SLICER to run the tests in the desktop application")
    with virtual_screen() as name:
        yield name


@pytest.fixture(scope="session")
def start_slicer(display):
    started = []
    with tempfile.TemporaryDirectory() as homes:  # Short, as a socket's path must be.

        def start():
            started.append(Slicer(display, Path(homes) / str(len(started))))
            return started[-1]

        yield start
        for one in started:
            one.close()


@pytest.fixture(scope="module")
def running(start_slicer):
    slicer = start_slicer()
    yield slicer
    slicer.close()


@pytest.fixture
def app(running):
    """An empty scene with the Localizer open. The test fails if Slicer logs a warning or an error."""
    running.open("BrainRLLocalizer")
    running.forget_log()
    yield running
    running.press("Escape")
    running.close_scene()
    assert not running.complaints, "\n".join(running.complaints)


@pytest.fixture(scope="session")
def patients(display, real_data):
    """The files of two patients, by sequence. The first has a tumor that reaches beyond its box."""
    folders = [real_data / "glioma/test" / case for case in ("BraTS19_2013_4_1", "BraTS2021_01148")]
    return [
        {name: one / f"{one.name}_{name}.nii.gz" for name in ("t1", "t1ce", "t2", "flair")} for one in folders
    ]
