import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from brainrl import cli
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.synthetic.phantom import phantom_study

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def _folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to run the real-data tests")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    """The unpacked image sets, beside `original/`, `reference/` and `tables/`."""
    return _folder_from("BRAINRL_DATA")


@pytest.fixture(scope="session")
def phantom():
    """A synthetic study with one lesion in the left hemisphere, and its labels."""
    return phantom_study(0)


@pytest.fixture(scope="session")
def save_case():
    """Writes volumes as a case folder."""

    def save(folder, volumes, labels=None):
        folder.mkdir(parents=True)
        for name, volume in {**volumes, **({"seg": labels} if labels else {})}.items():
            write_volume(volume, folder / f"{folder.name}_{name}.nii.gz")
        return folder

    return save


@pytest.fixture
def brainrl_command(monkeypatch, capsys):
    """Runs the command line in this process, and returns its exit status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["brainrl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return run
