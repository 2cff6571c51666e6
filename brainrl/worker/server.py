"""The worker process: runs one job at a time and answers on the pipe that the request came from."""

import _thread
import faulthandler
import inspect
import os
import pkgutil
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from typing import IO, Any

from brainrl.cohorts.results import CaseEvent
from brainrl.errors import Cancelled, InputError
from brainrl.progress import Update
from brainrl.worker import wire

CANCEL, INTERRUPT = "cancel", "interrupt"
"""A job stops at its next progress report, or at once as on Ctrl+C."""


def serve() -> None:
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Slicer may have been started with it ignored.
    requests, answers = _take_standard_streams()
    inbox: queue.SimpleQueue[tuple[str, dict[str, Any], threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    while True:
        wire.write(answers, _run(*inbox.get(), answers))


def find_job(name: str) -> Callable[..., Any]:
    """A function of `brainrl.jobs`, or any other written as `module:function`."""
    return pkgutil.resolve_name(name if ":" in name else f"brainrl.jobs:{name}")


def preload(names: list[str]) -> None:
    """Pay for these jobs' imports before the user asks for them."""
    for name in names:
        find_job(name)


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the pipes to ourselves: a library's print would corrupt the answers, and on Windows loading a
    library hangs while a thread reads standard input."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, answers


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue) -> None:
    cancelled = threading.Event()
    try:
        while True:
            request = wire.read(requests)
            if request == CANCEL:
                cancelled.set()
            elif request == INTERRUPT:
                _thread.interrupt_main()
            else:
                cancelled = threading.Event()
                inbox.put((*request, cancelled))
            del request  # An idle worker holds no images.
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
    # Slicer is gone, perhaps by a crash, and nobody else is left to end a running job.
    os._exit(0)


def _run(name: str, arguments: dict[str, Any], cancelled: threading.Event, answers: IO[bytes]) -> wire.Packed:
    writing = threading.Lock()

    def send(event: Update | CaseEvent) -> None:
        if cancelled.is_set():
            raise Cancelled
        with writing:
            wire.write(answers, wire.pack(("event", event)))

    try:
        job = find_job(name)
        arguments |= dict.fromkeys({"progress", "on_case"} & set(inspect.signature(job).parameters), send)
        return wire.pack(("result", job(**arguments)))
    except (Cancelled, KeyboardInterrupt):
        return wire.pack(("cancelled", None))
    except InputError as error:
        return wire.pack(("refused", error.message))
    except Exception as error:
        return wire.pack(("failed", (f"{type(error).__name__}: {error}", traceback.format_exc())))
