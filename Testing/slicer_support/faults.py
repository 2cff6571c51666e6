"""Jobs that misbehave, for the real worker to run."""

import ctypes
import os
import subprocess
import sys
import time

from brainrl.errors import InputError
from brainrl.progress import Update


def echo(value):
    print("a library that prints")
    os.write(1, b"and one that prints from C\n")
    return value


def process_id():
    return os.getpid()


def count(total, progress, pause_s=0.0):
    for done in range(total):
        progress(Update("counting", done, total, {"square": done**2}))
        time.sleep(pause_s)
    return total


def hang(progress):
    """Starts a child, then holds the interpreter lock and never reports progress again."""
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
    progress(Update("hanging", metrics={"worker": os.getpid(), "child": child.pid}))
    ctypes.PyDLL(None).sleep(60)


def sleep(progress):
    progress(Update("sleeping", metrics={"worker": os.getpid()}))
    time.sleep(60)


def refuse():
    raise InputError("the image is empty")


def divide():
    return 1 / 0


def crash():
    ctypes.string_at(0)


def unsendable():
    return object()
