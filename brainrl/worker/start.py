"""Starts the worker: `python start.py [PACKAGE_FOLDER]`. The engine need not be installed in that Python."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:1] = [str(Path(__file__).parents[2]), *sys.argv[1:]]
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # For the processes that a cohort starts.
    from brainrl.worker.server import serve

    serve()
