"""Reloading, quitting and the self-tests, each in an application of its own."""

import os
import re
import subprocess

import psutil
import pytest
from slicer_support.desktop import MODULES, PATIENCE_S, ROOT, environment

pytestmark = pytest.mark.desktop


def test_a_reloaded_panel_shows_the_study_and_quitting_during_a_job_is_silent(start_slicer, patients):
    app = start_slicer()
    app.open("BrainRLClassifier")
    app.open("BrainRLLocalizer")
    app.run(f"slicer.util.loadVolume({str(patients[0]['flair'])!r})")
    app.run("slicer.util.reloadScriptedModule('BrainRLLocalizer')")
    app.settle()
    assert app.ask("localizer().study.ui.flairSelector.currentNode() is nodes('ScalarVolume')[0]")

    app.run("localizer().logic.submit('signal:pause')")
    app.click("localizer().ui.findButton")
    worker = psutil.Process(app.ask("localizer().logic.workers.review.pid"))
    assert app.ask("localizer().status.ui.cancelButton.visible")
    app.press("alt+F4")
    app.wait("dialog()")
    app.xdotool("mousemove", *app.ask("on_screen(button_of(dialog(), 'Exit (discard modifications)'))"))
    subprocess.run(["xdotool", "click", "1"], env=os.environ | {"DISPLAY": app.display}, check=True)
    assert app.process.wait(PATIENCE_S) == 0 and not worker.is_running()
    assert app.complaints == [] and "Traceback" not in app.output.read_text()


def test_the_documented_self_test_installs_the_packages_and_passes(display, tmp_path):
    """It downloads them, as on a user's first start."""
    manual = (ROOT / "docs/slicer-development.md").read_text()
    (code,) = re.findall(r'--python-code "(.*)"', manual)
    command = [
        os.environ["SLICER"],
        "--testing",
        "--additional-module-paths",
        *MODULES,
        "--python-code",
        code,
    ]
    run = subprocess.run(command, env=environment(display, tmp_path), capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "".join(log.read_text() for log in tmp_path.rglob("Slicer*.log")).count("Test passed") == 2
    assert list(tmp_path.rglob("BrainRL/packages-*/torch"))
