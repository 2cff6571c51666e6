"""Set-up runs the real pip, against a folder of tiny wheels."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from slicer_support.application import ROOT
from slicer_support.wheels import use_index, write_wheel

from brainrl.errors import InputError
from brainrl.worker import packages


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Also puts a torch that works ahead of the real one, which is slow to import."""
    folder = use_index(tmp_path, monkeypatch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "torch.py").write_text("import types\nones = lambda n: types.SimpleNamespace(numpy=list)")
    write_wheel(folder, "agent", "1.0", ["torch", "pluggy>=900"])
    write_wheel(folder, "torch", "99.0")
    write_wheel(folder, "pluggy", "900.0")
    return folder


def test_a_working_torch_is_reused_and_a_bundled_package_is_only_shadowed(index, tmp_path):
    folder, bundled = tmp_path / "private", sys.modules["pluggy"].__file__
    assert not packages.is_installed(folder, ["agent"])
    assert packages.install(folder, ["agent"]) == ["agent==1.0", "pluggy==900.0"]
    assert sorted(path.name for path in folder.glob("*.py")) == ["agent.py", "pluggy.py"]
    assert "900.0" not in Path(bundled).read_text()
    assert packages.is_installed(folder, ["agent"]) and not packages.is_installed(folder, ["agent>=2"])

    with pytest.raises(InputError, match="No matching distribution found for absent"):
        packages.install(folder, ["absent"])
    assert packages.is_installed(folder, ["agent"]) and not list(tmp_path.glob("*.partial"))


def test_a_broken_torch_is_not_reused(index, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('built for another NumPy')")
    assert "torch==99.0" in packages.install(tmp_path / "private", ["agent"])


def test_requirements_are_the_projects_with_pins_for_intel_macs_only():
    def wanted(system, machine):
        environment = {"sys_platform": system, "platform_machine": machine}
        parsed = map(Requirement, packages.requirements())
        return {
            f"{one.name}{one.specifier}"
            for one in parsed
            if not one.marker or one.marker.evaluate(environment)
        }

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(project["dependencies"]) <= set(packages.requirements())
    assert wanted("darwin", "x86_64") - wanted("linux", "x86_64") == {"torch==2.2.2", "numpy==1.26.*"}
    assert not any(one.startswith("slicer") for one in packages.requirements())
