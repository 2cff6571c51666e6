"""The extension as Slicer builds, loads and sets it up."""

import ast
import json
import os
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest
from slicer_support.application import MODULES, ROOT, write_launcher
from slicer_support.driving import click, finish, message
from slicer_support.wheels import use_index, write_wheel

from brainrl.worker import packages

# Started with -S -E, so the editable install of the engine is out of reach and only the given folders count.
LOAD = """
import sys
from pathlib import Path
sys.path += {paths!r}
from slicer_support import scripted
scripted.install()
sys.modules["qt"] = type(sys)("qt")
import BrainRLLocalizer, BrainRLClassifier, brainrl
from brainrl.worker import packages
print(Path(brainrl.__file__).parents[1], len(packages.requirements()), *sys.modules, sep="\\n")
"""
SELF_TESTS = """
import sys
sys.path[:0] = {paths!r}
from slicer_support.application import MODULES, running_desktop
with running_desktop() as desktop:
    desktop.application._testing = True
    for name in MODULES:
        module, panel = __import__(name), desktop.open(name)
        getattr(module, name + "Test")().runTest()
        worker = panel.logic.submit("pkgutil:resolve_name", name="brainrl:__file__").wait()
        print("from", module.__file__, sys.modules["brainrl"].__file__, worker, sep="\\t")
"""
NOT_IN_SLICER = {"torch", "sklearn", "skimage", "pandas", "nibabel", "matplotlib", "yaml", "pydantic"}


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if not any(part.startswith((".", "__pycache__")) for part in path.parts)}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    build = tmp_path_factory.mktemp("build")
    options = [f"-DSlicer_DIR={ROOT / 'Testing/slicer_support/cmake'}", "-DBUILD_TESTING=ON"]
    log = subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], capture_output=True, text=True)
    assert log.returncode == 0, log.stderr
    assert re.findall(r"Self-test: (\w+)", log.stdout) == list(MODULES)
    return build / "lib/qt-scripted-modules"


def test_cmake_ships_every_file(built):
    expected = {Path("pyproject.toml"), Path("constraints.txt"), Path("LICENSE")}
    for package in ("brainrl", "BrainRLCommon"):
        expected |= {package / path for path in files_in(ROOT / package)}
    for module in MODULES:
        expected |= files_in(ROOT / module) - {Path("CMakeLists.txt")}
    assert files_in(built) == expected
    assert {path.stem for path in built.glob("*.py")} == set(MODULES)  # Slicer loads each as a module.


@pytest.mark.parametrize("layout", ["built", "checkout"])
def test_the_modules_load_with_only_what_slicer_bundles(built, layout, tmp_path):
    folders = [built] if layout == "built" else [ROOT / name for name in MODULES]
    paths = [Path(pytest.__file__).parents[1], ROOT / "Testing", *folders]
    script = LOAD.format(paths=list(map(str, paths)))
    run = subprocess.run(
        [sys.executable, "-S", "-E", "-B", "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.returncode == 0, run.stderr
    engine, requirements, *imported = run.stdout.splitlines()
    assert Path(engine) == (built if layout == "built" else ROOT)
    assert int(requirements) == len(packages.requirements())
    assert NOT_IN_SLICER & set(imported) == set()


def test_both_self_tests_pass_in_the_built_layout(built, tmp_path):
    script = SELF_TESTS.format(paths=[str(built), str(ROOT / "Testing")])
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, env=environment
    )
    assert run.returncode == 0, run.stderr
    files = [
        file for line in re.findall(r"^from\t(.*)", run.stdout, re.MULTILINE) for file in line.split("\t")
    ]
    assert len(files) == 6 and all(Path(file).is_relative_to(built) for file in files)


@pytest.mark.parametrize("module", MODULES)
def test_each_module_describes_itself_and_passes_its_self_test(open_panel, module):
    entry, parent = __import__(module), types.SimpleNamespace()
    getattr(entry, module)(parent)
    assert parent.title.startswith("BrainRL") and "research only" in parent.helpText
    # Their readers would load ahead of those for images and scenes, and take those files in Add Data.
    assert not {"Segmentations", "Sequences"} & set(parent.dependencies)
    assert (ROOT / module / "Resources/Icons" / f"{module}.svg").is_file()
    panel = open_panel(module)
    getattr(entry, f"{module}Test")().runTest()
    assert message(panel) == ""


def test_the_catalogue_entry_agrees_with_cmake():
    cmake = (ROOT / "CMakeLists.txt").read_text()
    name, homepage = re.search(r"project\((\w+)", cmake)[1], re.search(r'HOMEPAGE "(.*)"', cmake)[1]
    assert json.loads((ROOT / f"Resources/{name}.json").read_text())["scm_url"] == f"{homepage}.git"
    pictures = re.findall(rf'URLS? "{homepage}/raw/main/(.*)"', cmake)
    assert len(pictures) == 2 and all((ROOT / picture).is_file() for picture in pictures)


def test_translators_get_whole_sentences():
    sources = [path for folder in (*MODULES, "BrainRLCommon") for path in (ROOT / folder).rglob("*.py")]
    calls = [
        (path, node)
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "_"
    ]
    assert calls and [path for path, call in calls if not isinstance(call.args[0], ast.Constant)] == []


@pytest.mark.parametrize("folder", [*MODULES, "BrainRLCommon"])
def test_the_tests_press_every_button(folder):
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    forms = "".join(path.read_text() for path in (ROOT / folder).rglob("*.ui"))
    buttons = re.findall(r'class="Q(?:Push|Tool)Button" name="(\w+)"', forms)
    assert buttons and [name for name in buttons if not re.search(rf"\.{name}\b", tests)] == []


def test_no_key_is_one_of_slicers_own():
    slice_view = {*"GTFBVRS[]{}", "Shift+V", "Left", "Right", "Up", "Down"}
    view_3d = {"+", "-", "Home", "End", "PgDown", "Shift+Left", "Shift+Right", "Shift+Up", "Shift+Down"}
    forms = "".join(path.read_text() for path in ROOT.glob("BrainRL*/**/*.ui"))
    keys = set(re.findall(r'name="shortcut">\s*<string[^>]*>(.*)<', forms))
    assert len(keys) > 10 and not keys & (slice_view | view_3d) and not any("Ctrl" in key for key in keys)


def test_under_testing_nobody_is_asked_to_consent(desktop, scene, monkeypatch):
    from BrainRLCommon import settings

    monkeypatch.setattr(desktop.application, "_testing", True)
    assert settings.askToInstall() and desktop.questions == []


def test_set_up_asks_first_then_installs_privately_and_carries_on(desktop, localizer, tmp_path, monkeypatch):
    from BrainRLCommon import settings

    index = use_index(tmp_path, monkeypatch)
    for version in ("1.0", "2.0"):
        write_wheel(index, "agent", version)
    monkeypatch.setattr(packages, "pins", lambda: ["agent==1.0"])
    monkeypatch.setattr(packages, "requirements", lambda: ["agent"])
    monkeypatch.setenv("PATH", write_launcher(tmp_path / "bin"))
    ui, logic = localizer.settings.ui, localizer.logic
    ui.pythonPath.currentPath = ""
    assert "not installed" in ui.stateLabel.text

    desktop.consent = False
    click(ui.installButton)
    assert str(settings.packageFolder()) in desktop.questions[0] and not settings.packageFolder().exists()
    assert "Nothing was installed" in message(localizer)

    desktop.consent = True
    click(localizer.study.ui.demoButton)
    finish(localizer)
    assert sorted(logic.volumes) == ["flair", "t1", "t1ce", "t2"] and len(desktop.questions) == 2
    assert logic.submit("pkgutil:resolve_name", name="agent:VERSION").wait() == "1.0"
    assert settings.packageFolder().is_relative_to(desktop.home) and "agent" not in sys.modules
    click(ui.stopButton)
    assert logic.workers.review.pid is None
