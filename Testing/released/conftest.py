import json
import os
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    @cache
    def unpack(version):
        folder = tmp_path_factory.mktemp("released")
        with tarfile.open(HERE / f"{version}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpack


@pytest.fixture
def release(version, unpacked, monkeypatch):
    """Works in the folder of the files that `version` wrote."""
    monkeypatch.chdir(unpacked(version))


@pytest.fixture(scope="session")
def shown_in_slicer(unpacked):
    @cache
    def show(version):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, HERE.parents[:2]))}
        command = [sys.executable, HERE / "in_slicer.py", "show"]
        output = subprocess.check_output(command, cwd=unpacked(version), env=environment, text=True)
        return json.loads(output.splitlines()[-1])

    return show
