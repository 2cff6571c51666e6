"""The player, the action and Q-values of each step of a search, and the charts over time."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from brainrl.results import Finding, millimeters
from BrainRLCommon.bars import PLAIN, STRONG, Bar, barChart
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section
from BrainRLCommon.watchers import Watcher
from BrainRLCommon.widgets import Widget

_BEST_ACTIONS = 6


class PlayerSection(Section):
    """Follows a browser, whoever moves it, and then calls `onStep`. A step does not refresh the panel."""

    def __init__(
        self, panel: Panel, slot: Widget, replay: Callable[[], Any], onStep: Callable[[], None], first: int
    ) -> None:
        """`replay` gives a `Playback` or None. `first` is the first item's number for people."""
        super().__init__(panel, slot, "Player")
        self._replay, self._onStep, self._first = replay, onStep, first
        self._watcher = Watcher([vtk.vtkCommand.ModifiedEvent], self._onBrowserChanged)
        self.ui.backButton.connect("clicked()", lambda: replay().go_to(replay().step - 1))
        self.ui.forwardButton.connect("clicked()", lambda: replay().go_to(replay().step + 1))
        self.ui.stepSlider.connect("valueChanged(int)", lambda step: replay().go_to(step))
        self.ui.playButton.connect("clicked(bool)", lambda playing: replay().play(playing))

    def refresh(self) -> None:
        replay = self._replay()
        browser, step, count = (replay.browser, replay.step, replay.count) if replay else (None, 0, 0)
        self._watcher.watch([browser])
        self.ui.playerRow.enabled = count > 1
        self.ui.playButton.checked = bool(browser and browser.GetPlaybackActive())
        self.ui.stepSlider.blockSignals(True)
        self.ui.stepSlider.maximum = max(count - 1, 0)
        self.ui.stepSlider.value = step
        self.ui.stepSlider.blockSignals(False)
        self.ui.stepLabel.text = f"{step + self._first} / {count - 1 + self._first}" if count else ""

    def release(self) -> None:
        self._watcher.watch([])

    def _onBrowserChanged(self) -> None:
        if (replay := self._replay()) and not slicer.mrmlScene.IsBatchProcessing():
            if replay.at_end:  # Stay on the answer. Slicer would rewind.
                replay.browser.SetPlaybackActive(False)
            self.refresh()
            self._onStep()


class ReplaySection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self._search: Finding | None = None
        self.player = PlayerSection(self.panel, ui.playerSlot, lambda: logic.replay, self._onStep, first=1)
        self.on(ui.gradcamCheck, "clicked(bool)", logic.setGradcamVisible)
        self.onClick(ui.positionButton, lambda: logic.plot("position"))
        self.onClick(ui.sizeButton, lambda: logic.plot("size"))
        self.onClick(ui.qValuesButton, lambda: logic.plot("q_values"))
        self.onClick(ui.overlapButton, logic.plotOverlap)

    def refresh(self) -> None:
        self._search = self.logic.finding.search() if self.logic.replay else None
        self.ui.plotRow.enabled = self._search is not None
        self.ui.gradcamCheck.checked = self.logic.gradcamVisible
        self._describeStep()

    def _onStep(self) -> None:
        self.logic.showStep()
        self._describeStep()

    def _describeStep(self) -> None:
        replay = self.logic.replay
        # The selection may have changed since the last refresh.
        if self._search is None or replay is None or replay.step >= len(self._search.trajectory):
            self.ui.actionLabel.text = self.ui.qValuesLabel.text = ""
            return
        step = self._search.trajectory[replay.step]
        size = millimeters(step.box.size_mm)
        self.ui.actionLabel.text = _("Box {size} mm. Action: {action}").format(size=size, action=step.action)
        ranked = sorted(zip(step.q_values.tolist(), self._search.actions, strict=True), reverse=True)
        ranked = [one for rank, one in enumerate(ranked) if rank < _BEST_ACTIONS or one[1] == step.action]
        lowest = ranked[-1][0]  # Only differences between Q-values mean anything.
        bars = [
            Bar(action, lowest, value, f"{value:.3f}", STRONG if action == step.action else PLAIN)
            for value, action in ranked
        ]
        self.ui.qValuesLabel.text = barChart(bars)
