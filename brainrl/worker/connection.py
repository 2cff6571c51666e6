"""One worker process with its children, and the threads that keep its pipes from blocking the caller."""

import collections
import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brainrl.worker import wire

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_PIPE_BYTES = 2**20  # Images pass nearly three times as fast as through the usual 64 kB.
_LONGEST_PAUSE_S = 0.03
ENDED = ("ended", None)


@dataclass(frozen=True)
class Interpreter:
    """The Python that runs the worker. Packages in `packages` come before that Python's own."""

    executable: str
    packages: Path | None = None
    environment: Mapping[str, str] | None = None


class Connection:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        folders = [str(interpreter.packages)] if interpreter.packages else []
        command = [interpreter.executable, str(Path(__file__).with_name("start.py")), *folders]
        self._process: Any = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=interpreter.environment,
            pipesize=_PIPE_BYTES,
            start_new_session=True,
            creationflags=NO_WINDOW,
        )
        self._outbox: queue.SimpleQueue[wire.Packed | None] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        # Kept in memory only: what the engine prints may name a patient's files.
        self._last_lines: collections.deque[bytes] = collections.deque(maxlen=60)
        self._sending = self._receiving = False
        loops = (self._send_all, self._receive_all, self._keep_last_lines)
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def send(self, packed: wire.Packed) -> None:
        self._outbox.put(packed)

    def receive(self) -> list[tuple[str, Any]]:
        """The messages that have arrived, and `ENDED` after the last one."""
        # Slicer's event loop holds the interpreter lock, so the threads only run while this one sleeps.
        deadline = time.monotonic() + _LONGEST_PAUSE_S
        time.sleep(0.001)
        while (self._sending or self._receiving) and time.monotonic() < deadline:
            time.sleep(0.001)
        return [self._inbox.get() for _ in range(self._inbox.qsize())]

    def close(self, patience_s: float = 0.0) -> tuple[int, str]:
        """End the process and its children. Returns its exit status and the last of what it printed."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s)
        _kill_tree(self.pid)
        self._outbox.put(None)
        status = self._process.wait()
        for thread in self._threads:
            thread.join(timeout=0.5)
        return status, b"".join(self._last_lines).decode(errors="replace").strip()

    def _send_all(self) -> None:
        # A broken pipe is reported by the receiving side.
        with contextlib.suppress(OSError), self._process.stdin as stream:
            while packed := self._outbox.get():
                self._sending = True
                wire.write(stream, packed)
                self._sending = False
                del packed

    def _receive_all(self) -> None:
        with self._process.stdout as stream:
            try:
                while stream.peek(1):
                    self._receiving = True
                    self._inbox.put(wire.read(stream))
                    self._receiving = False
            except EOFError:
                pass
            except Exception as error:
                self._last_lines.append(f"its answer could not be read ({error!r})\n".encode())
        self._inbox.put(ENDED)

    def _keep_last_lines(self) -> None:
        with self._process.stderr as stream:
            for line in stream:
                self._last_lines.append(line)


def _kill_tree(pid: int) -> None:
    """Slicer's Python is a launcher: killing it alone would leave the real interpreter running."""
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, creationflags=NO_WINDOW)
    else:
        # macOS refuses to signal a group whose members have all ended.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
