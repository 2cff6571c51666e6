"""Set-up runs the real pip, against a folder of tiny wheels."""

import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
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
    write_wheel(folder, "agent", "2.0")
    write_wheel(folder, "torch", "99.0")
    write_wheel(folder, "pluggy", "900.0")
    return folder


def test_a_working_torch_is_reused_and_a_bundled_package_is_only_shadowed(index, tmp_path):
    folder, bundled, pins = (
        tmp_path / "private",
        sys.modules["pluggy"].__file__,
        ["agent==1.0", "torch==99.0"],
    )
    assert not packages.is_installed(folder, ["agent"], pins)
    assert packages.install(folder, ["agent"], pins) == ["agent==1.0", "pluggy==900.0"]
    assert sorted(path.name for path in folder.glob("*.py")) == ["agent.py", "pluggy.py"]
    assert "900.0" not in Path(bundled).read_text()
    assert packages.is_installed(folder, ["agent"], pins)
    assert not packages.is_installed(folder, ["agent>=2"], pins)
    assert not packages.is_installed(folder, ["agent"], ["agent==2.0"])

    with pytest.raises(InputError, match="No matching distribution found for absent"):
        packages.install(folder, ["absent"], pins)
    assert packages.is_installed(folder, ["agent"], pins) and not list(tmp_path.glob("*.partial"))


def test_a_broken_torch_gives_way_to_the_pinned_one(index, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('built for another NumPy')")
    write_wheel(index, "torch", "100.0")
    assert "torch==99.0" in packages.install(tmp_path / "private", ["agent==1.0"], ["torch==99.0"])


@pytest.mark.parametrize(
    ("system", "machine", "torch", "numpy"),
    [
        ("linux", "x86_64", "2.13", "2."),
        ("win32", "AMD64", "2.13", "2."),
        ("darwin", "x86_64", "2.2.2", "1.26"),
    ],
)
def test_each_package_has_one_version_on_each_platform(system, machine, torch, numpy):
    environment = {"sys_platform": system, "platform_machine": machine}
    held = [
        one for one in map(Requirement, packages.pins()) if not one.marker or one.marker.evaluate(environment)
    ]
    versions = {canonicalize_name(one.name): str(one.specifier).removeprefix("==") for one in held}
    assert len(versions) == len(held)
    for wanted in map(Requirement, packages.requirements()):
        assert versions[canonicalize_name(wanted.name)] in wanted.specifier
    assert versions["torch"].startswith(torch) and versions["numpy"].startswith(numpy)
