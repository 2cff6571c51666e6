"""Play, step and scrub through a sequence browser."""

from collections.abc import Callable

import vtk

from brainrl.scene.nodes import Node
from brainrl.scene.sequences import at_end, go_to_step, set_playing
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget
from BrainRLCommon.watcher import Watcher


class PlayerSection(Section):
    """Follows the browser, whoever moves it, and then calls `onStep`. A step does not refresh the panel."""

    def __init__(
        self,
        panel: Panel,
        slot: Widget,
        browser: Callable[[], Node | None],
        onStep: Callable[[], None],
        first: int = 1,
    ) -> None:
        """`first` is the number that people read for the first item."""
        super().__init__(panel, slot, COMMON_UI / "Player.ui")
        self._browser, self._onStep, self._first = browser, onStep, first
        self._watcher = Watcher([vtk.vtkCommand.ModifiedEvent], self._onBrowserChanged)
        self.ui.backButton.connect("clicked()", lambda: self._goTo(self.ui.stepSlider.value - 1))
        self.ui.forwardButton.connect("clicked()", lambda: self._goTo(self.ui.stepSlider.value + 1))
        self.ui.stepSlider.connect("valueChanged(int)", self._goTo)
        self.ui.playButton.connect("clicked(bool)", lambda playing: set_playing(self._browser(), playing))

    def refresh(self) -> None:
        browser = self._browser()
        self._watcher.watch([browser])
        step, count = (browser.GetSelectedItemNumber(), browser.GetNumberOfItems()) if browser else (0, 0)
        self.ui.playerRow.enabled = count > 1
        self.ui.playButton.checked = bool(browser and browser.GetPlaybackActive())
        self.ui.stepSlider.blockSignals(True)
        self.ui.stepSlider.maximum = max(count - 1, 0)
        self.ui.stepSlider.value = step
        self.ui.stepSlider.blockSignals(False)
        self.ui.stepLabel.text = f"{step + self._first} / {count - 1 + self._first}" if count else ""

    def release(self) -> None:
        self._watcher.watch([])

    def _goTo(self, step: int) -> None:
        go_to_step(self._browser(), step)

    def _onBrowserChanged(self) -> None:
        browser = self._browser()
        if browser and not browser.GetScene().IsBatchProcessing():
            if at_end(browser):  # Stay on the answer. Slicer would rewind.
                browser.SetPlaybackActive(False)
            self.refresh()
            self._onStep()
