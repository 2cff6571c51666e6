"""Puts the worker's packages into a private folder, so that nothing Slicer bundles is ever changed."""

import collections
import json
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from brainrl.errors import InputError
from brainrl.progress import Progress, Update, silent
from brainrl.worker.processes import NO_WINDOW

_PROJECT_FILE = Path(__file__).parents[2] / "pyproject.toml"
_STAMP = "brainrl-requirements.json"
# Slicer on macOS is an Intel program. The last torch built for those needs NumPy 1.
_INTEL_MAC = "sys_platform == 'darwin' and platform_machine == 'x86_64'"
_PLATFORM_PINS = [f"torch==2.2.2; {_INTEL_MAC}", f"numpy==1.26.*; {_INTEL_MAC}"]
_TORCH_CHECK = "import torch; torch.ones(1).numpy()"


def requirements() -> list[str]:
    project = tomllib.loads(_PROJECT_FILE.read_text(encoding="utf-8"))["project"]
    return [*project["dependencies"], *_PLATFORM_PINS]


def is_installed(folder: Path, wanted: Sequence[str]) -> bool:
    stamp = folder / _STAMP
    return stamp.is_file() and stamp.read_text(encoding="ascii") == json.dumps(list(wanted))


def install(folder: Path, wanted: Sequence[str], progress: Progress = silent) -> list[str]:
    """Fill `folder` for the running Python, and return what went into it.

    If that Python has a torch that works, as from the PyTorch extension, the folder gets only what is
    missing or unsuitable. Otherwise it gets everything. A failure leaves the old folder as it was.
    """
    staging = folder.with_name(folder.name + ".partial")
    shutil.rmtree(staging, ignore_errors=True)  # From a set-up that was killed.
    staging.mkdir(parents=True)
    try:
        pins = _resolve(wanted, staging / "resolved.json", progress)
        if pins:
            _pip(["--no-deps", "--target", str(staging), *pins], progress)
        (staging / _STAMP).write_text(json.dumps(list(wanted)), encoding="ascii")
        if folder.exists():
            shutil.rmtree(folder)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return pins


def _resolve(wanted: Sequence[str], report: Path, progress: Progress) -> list[str]:
    # `pip install --target` ignores what is installed, and would download a second torch.
    progress(Update("Looking for PyTorch"))
    check = subprocess.run([sys.executable, "-c", _TORCH_CHECK], capture_output=True, creationflags=NO_WINDOW)
    afresh = ["--ignore-installed"] if check.returncode else []
    _pip(["--dry-run", "--report", str(report), *afresh, *wanted], progress)
    chosen = [entry["metadata"] for entry in json.loads(report.read_bytes())["install"]]
    return sorted(f"{package['name']}=={package['version']}" for package in chosen)


def _pip(arguments: list[str], progress: Progress) -> None:
    options = ["--only-binary", ":all:", "--no-input", "--disable-pip-version-check", "--progress-bar", "off"]
    last_lines: collections.deque[str] = collections.deque(maxlen=30)
    with subprocess.Popen(
        [sys.executable, "-m", "pip", "install", *options, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        creationflags=NO_WINDOW,
    ) as pip:
        for line in filter(None, map(str.strip, pip.stdout or ())):
            last_lines.append(line)
            progress(Update(line[:80]))
    if pip.returncode:
        causes = [line for line in last_lines if line.startswith("ERROR")] or list(last_lines)[-1:]
        raise InputError(f"The packages could not be installed. {' '.join(causes)}")
