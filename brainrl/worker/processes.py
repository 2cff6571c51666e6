"""Starting and ending a process together with its children.

Slicer's Python is a launcher: killing it alone would leave the real interpreter running.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_PIPE_BYTES = 2**20  # Images pass nearly three times as fast as through the usual 64 kB.


def start_tree(command: Sequence[str], environment: Mapping[str, str] | None) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=environment,
        pipesize=_PIPE_BYTES,
        start_new_session=True,
        creationflags=NO_WINDOW,
    )


def kill_tree(pid: int) -> None:
    """`pid` is a process that `start_tree` started."""
    if sys.platform == "win32":
        subprocess.run(
            ["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, creationflags=NO_WINDOW
        )
    else:
        # macOS refuses to signal a group whose members have all ended.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
