"""Sets up a pinned environment in `.venv`, and runs a task in it. Needs only Python 3.11 or newer.

python dev.py run demo --out demo    any brainrl command
python dev.py test                   the tests; further arguments go to pytest
python dev.py lint                   ruff, mypy and the import rules
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
TOOLS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])


def call(tool: str, *arguments: str, cwd: Path | None = ROOT) -> None:
    if status := subprocess.call([str(TOOLS / tool), *arguments], cwd=cwd):
        sys.exit(status)


def set_up(requirement: str) -> None:
    """Install once, and again when the dependencies change."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = ENVIRONMENT / f"installed{requirement}.stamp"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if not any(TOOLS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    call(
        "python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--constraint",
        "constraints.txt",
        "--editable",
        requirement,
    )
    stamp.write_bytes(wanted)


def main(task: str = "", *arguments: str) -> None:
    if task not in ("run", "test", "lint") or sys.version_info < (3, 11):
        sys.exit(__doc__)
    set_up("." if task == "run" else ".[dev]")
    if task == "run":
        call("brainrl", *arguments, cwd=None)
    elif task == "test":
        call("pytest", *arguments)
    else:
        for linter in LINTERS:
            call(*linter)


if __name__ == "__main__":
    main(*sys.argv[1:])
