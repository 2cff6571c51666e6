"""Checks that Slicer's worker can be set up from pinned wheels on Windows and macOS. It installs nothing.

python Testing/check_wheels.py
"""

import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from brainrl.worker.packages import pins, requirements

SLICER_PYTHON = "3.12"
# Slicer on macOS is an Intel program, also on Apple's own processors.
PLATFORMS = ("x86_64-pc-windows-msvc", "x86_64-apple-darwin")
CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"


def versions(lines):
    return {(canonicalize_name(one.name), str(one.specifier)) for one in map(Requirement, lines)}


def main():
    for platform in PLATFORMS:
        options = ["--python-platform", platform, "--python-version", SLICER_PYTHON, "--only-binary", ":all:"]
        options += ["--constraint", CONSTRAINTS, "--quiet", "--no-header", "--no-annotate"]
        resolved = subprocess.run(
            [find_uv_bin(), "pip", "compile", "-", *options],
            input="\n".join(requirements()),
            stdout=subprocess.PIPE,
            text=True,
        )
        if resolved.returncode:
            sys.exit(f"{platform}: the worker's packages do not resolve as wheels")
        if loose := versions(resolved.stdout.splitlines()) - versions(pins()):
            sys.exit(f"{platform}: not in constraints.txt: {', '.join(map(''.join, sorted(loose)))}")
        print(f"{platform}: {len(resolved.stdout.splitlines())} wheels, all pinned")


if __name__ == "__main__":
    main()
