"""Checks that Slicer's worker can be set up from wheels alone on Windows and macOS. It installs nothing.

python Testing/check_wheels.py
"""

import subprocess
import sys

from uv import find_uv_bin

from brainrl.worker.packages import requirements

SLICER_PYTHON = "3.12"
# Slicer on macOS is an Intel program, also on Apple's own processors.
PLATFORMS = ("x86_64-pc-windows-msvc", "x86_64-apple-darwin")


def main():
    for platform in PLATFORMS:
        options = ["--python-platform", platform, "--python-version", SLICER_PYTHON, "--only-binary", ":all:"]
        resolved = subprocess.run(
            [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *options],
            input="\n".join(requirements()),
            stdout=subprocess.PIPE,
            text=True,
        )
        if resolved.returncode:
            sys.exit(f"{platform}: the worker's packages do not resolve as wheels")
        print(f"{platform}: {len(resolved.stdout.splitlines())} wheels")
        print(" ", *(pin for pin in resolved.stdout.split() if pin.startswith(("torch=", "numpy="))))


if __name__ == "__main__":
    main()
