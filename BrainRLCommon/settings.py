"""What is remembered between runs of Slicer: the worker's Python, and the models to choose from."""

import json
import shutil
import sys
import zlib
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

import brainrl
from brainrl.errors import InputError
from brainrl.worker import packages
from brainrl.worker.connection import Interpreter

_ENGINE = Path(brainrl.__file__).parent
_PYTHON = "BrainRL/Python"
_MODELS = "BrainRL/Models"


class SetupNeeded(InputError):
    """The worker's packages are not installed yet."""


def otherPython() -> str:
    """The Python that the user chose for the worker. Empty for Slicer's own."""
    return slicer.util.settingsValue(_PYTHON, "")


def setOtherPython(path: str) -> None:
    qt.QSettings().setValue(_PYTHON, path)


def modelFolders() -> list[Path]:
    return [Path(folder) for folder in json.loads(slicer.util.settingsValue(_MODELS, "[]"))]


def rememberModel(folder: Path) -> None:
    folders = dict.fromkeys(map(str, [*modelFolders(), folder]))
    qt.QSettings().setValue(_MODELS, json.dumps(list(folders)))


def packageFolder() -> Path:
    """One per installation of Slicer: it may rely on packages that the installation has."""
    installation = zlib.crc32(f"{slicer.app.slicerHome} {sys.version_info[:2]}".encode())
    data = qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation)
    return Path(data) / "BrainRL" / f"packages-{installation:08x}"


def isSetUp() -> bool:
    return bool(
        otherPython() or packages.is_installed(packageFolder(), packages.requirements(), packages.pins())
    )


def askToInstall() -> bool:
    question = _(
        "BrainRL needs PyTorch and other Python packages. Download them into this folder?\n\n{folder}\n\n"
        "They take 1 to 8 GB, less if the PyTorch extension is set up. Slicer's own packages stay as "
        "they are, and no image leaves this computer."
    )
    return confirm(question.format(folder=packageFolder()))


def confirm(question: str) -> bool:
    """Under `--testing` nobody can answer, and Slicer's own dialog would say no."""
    return slicer.app.testingEnabled() or slicer.util.confirmOkCancelDisplay(question)


def slicerPython() -> Interpreter:
    return Interpreter(shutil.which("PythonSlicer") or "PythonSlicer")


def workerPython() -> Interpreter:
    if otherPython():
        # Slicer's own environment would hand another Python the wrong libraries.
        return Interpreter(otherPython(), environment=slicer.util.startupEnvironment())
    if not isSetUp():
        raise SetupNeeded(
            _("BrainRL's packages are not installed. Use Settings, or logic.installPackages().")
        )
    return Interpreter(slicerPython().executable, packageFolder())


def cardOf(folder: Path) -> dict[str, Any]:
    """Empty if the folder is no model, or is gone. Read here, so that the lists need no worker."""
    try:
        card = json.loads((folder / "model.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return card if isinstance(card, dict) else {}


def shippedFolder(task: str) -> Path:
    return _ENGINE / "models" / task


def ownModels(task: str) -> list[Path]:
    return [folder for folder in modelFolders() if cardOf(folder).get("task") == task]


def presets(task: str) -> list[str]:
    """The default comes first."""
    names = {path.stem for path in (_ENGINE / "presets" / task).glob("*.toml")}
    return ["default", *sorted(names - {"default"})]
