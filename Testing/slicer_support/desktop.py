"""Starts the Slicer application on a virtual screen, and uses it with the X server's mouse and keyboard.

It needs Linux, with Xvfb, openbox and xdotool.
"""

import contextlib
import os
import re
import subprocess
import sys
import time
from multiprocessing.connection import Listener
from pathlib import Path

from PIL import ImageGrab

from slicer_support.rendering import pixels_of

ROOT = Path(__file__).parents[2]
MODULES = [ROOT / "BrainRLLocalizer", ROOT / "BrainRLClassifier"]
PATIENCE_S = 300
_COMPLAINT = re.compile(r"Traceback|^\[(?:ERROR|CRITICAL|WARNING)\](?!.*QXcbConnection)", re.MULTILINE)


@contextlib.contextmanager
def virtual_screen():
    """1920 x 1080, with a window manager. Yields its name."""
    quiet = {"stderr": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24"], **quiet) as server:
        display = f":{server.stdout.readline().strip()}"
        with subprocess.Popen(["openbox"], env=os.environ | {"DISPLAY": display}, **quiet) as manager:
            try:
                yield display
            finally:
                manager.terminate()
                server.terminate()


def environment(display, home):
    """Slicer's settings, logs, database and temporary files all go under `home`."""
    for name in ("tmp", "run"):
        (home / name).mkdir(parents=True, exist_ok=True, mode=0o700)
    own = {"HOME": home, "TMPDIR": home / "tmp", "XDG_RUNTIME_DIR": home / "run", "DISPLAY": display}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "PYTHON"))}
    return inherited | {name: str(value) for name, value in own.items()}


class Slicer:
    """`ask` and `run` take Python code, for which `remote.py` has helpers. Widgets are named by such code."""

    def __init__(self, display, home):
        self.display, self.home, self.output = display, home, home / "output.txt"
        self._environment = environment(display, home) | {"BRAINRL_TEST_SOCKET": str(home / "socket")}
        script = Path(__file__).with_name("remote.py")
        command = [os.environ["SLICER"], "--no-splash", "--additional-module-paths", *MODULES]
        with Listener(str(home / "socket")) as listener, self.output.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "--python-script", script], env=self._environment, stdout=output, stderr=output
            )
            listener._listener._socket.settimeout(PATIENCE_S)
            self._connection = listener.accept()
        self.run(f"qt.QSettings().setValue('BrainRL/Python', {sys.executable!r})")
        self.run("slicer.util.mainWindow().showMaximized()")
        self.run("child(slicer.util.mainWindow(), 'DataProbeCollapsibleWidget').collapsed = False")
        self._log = Path(self.ask("slicer.app.currentLogFile()"))
        self.settle()
        self.forget_log()

    def ask(self, expression, mode="eval"):
        self._connection.send((mode, expression))
        assert self._connection.poll(PATIENCE_S), f"no answer to {expression}"
        succeeded, answer = self._connection.recv()
        assert succeeded, answer
        return answer

    def run(self, code):
        self.ask(code, "exec")

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not self.ask(f"bool({condition})"):
            assert time.monotonic() < deadline, f"waited in vain for {condition}"
            time.sleep(0.05)
        self.settle()

    def settle(self):
        """Let Slicer take its events and draw. A button that a key presses acts after 0.1 s."""
        for _ in range(4):
            time.sleep(0.06)
            self.ask("None")

    def finish(self):
        self.wait("is_idle()")

    def open(self, module):
        self.run(f"slicer.util.selectModule({module!r})")
        self.settle()

    def xdotool(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self._environment, check=True)
        self.settle()

    def click_at(self, x, y):
        self.xdotool("mousemove", x, y)
        self.xdotool("click", 1)

    def reveal(self, widget):
        self.xdotool("mousemove", 1, 1)  # Off the views: Data Probe then shrinks, and moves the panel.
        while covers := self.ask(f"covers({widget})"):
            self.click_at(*covers[0])
        self.run(f"scroll_to({widget})")
        self.settle()

    def click(self, widget):
        self.reveal(widget)
        assert self.ask(f"{widget}.visible and {widget}.enabled"), f"{widget} cannot be used now"
        self.click_at(*self.ask(f"on_screen({widget})"))

    def press(self, *keys):
        for key in keys:
            self.xdotool("key", key)

    def type_into(self, widget, text):
        self.click(widget)
        self.press("ctrl+a")
        self.xdotool("type", text)
        self.press("Tab")

    def choose(self, combo, index):
        self.click(combo)
        self.press("Home", *["Down"] * index, "Return")

    def answer(self, text):
        """Click the button with this text in the dialog that is open."""
        self.click(f"button_of(dialog(), {text!r})")

    def enter_path(self, path):
        """In a file dialog, once it has opened."""
        self.wait("dialog() and dialog().inherits('QFileDialog')")
        self.press("ctrl+a")
        self.xdotool("type", "--delay", 2, path)
        self.press("Return")
        self.wait("not (dialog() and dialog().inherits('QFileDialog'))")

    def add_data(self, path):
        """Through Slicer's own dialog, whose progress bar runs the event loop during loading."""
        before = self.ask("scene.GetNumberOfNodes()")
        self.press("ctrl+o")
        self.wait("dialog()")
        self.answer("Choose File(s) to Add")
        self.enter_path(path)
        self.answer("OK")
        self.wait(f"scene.GetNumberOfNodes() > {before} and not dialog() and not scene.IsBatchProcessing()")

    def close_scene(self):
        self.press("ctrl+w")
        if self.ask("bool(dialog())"):
            self.answer("Close scene (discard modifications)")
        self.wait("not nodes('Volume') and not scene.IsBatchProcessing()")

    def save_scene(self, folder, name):
        """Through the Save dialog, with the files that it offers. `name` ends in .mrml or .mrb."""
        folder.mkdir(exist_ok=True)
        self.press("ctrl+s")
        self.wait("dialog()")
        table = "child(dialog(), 'FileWidget')"
        if self.ask(f"{table}.item(0, 0).text().endswith('.mrb')") != name.endswith(".mrb"):
            self.click("child(dialog(), 'DataBundleButton')")
        self.run(f"child(dialog(), 'DirectoryButton').directory = {str(folder)!r}")
        self.run(f"{table}.item(0, 0).setText({name!r})")
        self.answer("Save")
        self.wait("not dialog() or dialog().inherits('QMessageBox')")
        if self.ask("bool(dialog())"):
            self.answer("Yes to All")
            self.wait("not dialog()")
        return folder / name

    def picture(self, widget=None):
        self.run("slicer.util.forceRenderAllViews()")
        self.settle()
        return ImageGrab.grab(widget and self.ask(f"rectangle({widget})"), xdisplay=self.display)

    def pixels_of(self, color, widget):
        return pixels_of(color, self.picture(widget))

    def forget_log(self):
        self._log_start = len(self._log.read_text(errors="replace"))

    @property
    def log(self):
        return self._log.read_text(errors="replace")[self._log_start :]

    @property
    def complaints(self):
        return [line for line in self.log.splitlines() if _COMPLAINT.search(line)]

    def close(self):
        if self.process.poll() is None:
            with contextlib.suppress(OSError):
                self._connection.send(("exec", "slicer.util.exit()"))
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.process.kill()
