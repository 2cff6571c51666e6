"""Puts the worker's packages into a private folder, so that nothing Slicer bundles is ever changed."""

import collections
import json
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from brainrl.errors import InputError
from brainrl.progress import Progress, Update, silent
from brainrl.worker.connection import NO_WINDOW

_ROOT = Path(__file__).parents[2]
_STAMP = "brainrl-requirements.json"
_TORCH_CHECK = """
import importlib.metadata, torch
torch.ones(1).numpy()
print("torch", *importlib.metadata.requires("torch"), sep="\\n")
"""


def requirements() -> list[str]:
    return tomllib.loads((_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]


def pins() -> list[str]:
    """The version of each package that the tests ran on. Some lines hold for one platform only."""
    lines = (_ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def is_installed(folder: Path, wanted: Sequence[str], pinned: Sequence[str]) -> bool:
    stamp = folder / _STAMP
    return stamp.is_file() and stamp.read_text(encoding="ascii") == json.dumps([*wanted, *pinned])


def install(
    folder: Path, wanted: Sequence[str], pinned: Sequence[str], progress: Progress = silent
) -> list[str]:
    """Fill `folder` for the running Python, and return what went into it.

    If that Python has a torch that works, as from the PyTorch extension, it is kept, because it may be
    built for the user's GPU. The folder then gets only what is missing or of another version. Otherwise it
    gets everything. A failure leaves the old folder as it was.
    """
    staging = folder.with_name(folder.name + ".partial")
    shutil.rmtree(staging, ignore_errors=True)  # From a set-up that was killed.
    staging.mkdir(parents=True)
    try:
        chosen = _resolve(wanted, pinned, staging, progress)
        if chosen:
            _pip(["--no-deps", "--target", str(staging), *chosen], progress)
        (staging / _STAMP).write_text(json.dumps([*wanted, *pinned]), encoding="ascii")
        if folder.exists():
            shutil.rmtree(folder)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return chosen


def _resolve(wanted: Sequence[str], pinned: Sequence[str], staging: Path, progress: Progress) -> list[str]:
    # `pip install --target` ignores what is installed, and would download a second torch.
    progress(Update("Looking for PyTorch"))
    check = subprocess.run(
        [sys.executable, "-c", _TORCH_CHECK], capture_output=True, text=True, creationflags=NO_WINDOW
    )
    afresh = ["--ignore-installed"] if check.returncode else []
    # A torch that is kept has its own demands, which a pin could contradict.
    free = {_name(line) for line in check.stdout.splitlines() if "extra" not in line}
    report, constraints = staging / "resolved.json", staging / "constraints.txt"
    constraints.write_text("\n".join(pin for pin in pinned if _name(pin) not in free), encoding="utf-8")
    _pip(["--dry-run", "--report", str(report), "--constraint", str(constraints), *afresh, *wanted], progress)
    chosen = [entry["metadata"] for entry in json.loads(report.read_bytes())["install"]]
    return sorted(f"{package['name']}=={package['version']}" for package in chosen)


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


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
