"""Trajectory inspection: the player, the action and Q-values of each step, and the charts over time."""

from slicer.i18n import tr as _

from brainrl.results import Finding
from BrainRLCommon.bars import PLAIN, STRONG, Bar, barChart
from BrainRLCommon.panel import Panel
from BrainRLCommon.player import PlayerSection
from BrainRLCommon.section import Section, Widget

_BEST_ACTIONS = 6


class ReplaySection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Replay"))
        ui, logic = self.ui, self.logic
        self._search: Finding | None = None
        self.player = PlayerSection(
            panel, ui.playerSlot, lambda: logic.replay and logic.replay.browser, self._onStep
        )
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
        size = " x ".join(f"{length:.0f}" for length in step.box.size_mm)
        self.ui.actionLabel.text = _("Box {size} mm. Action: {action}").format(size=size, action=step.action)
        ranked = sorted(zip(step.q_values.tolist(), self._search.actions, strict=True), reverse=True)
        ranked = [one for rank, one in enumerate(ranked) if rank < _BEST_ACTIONS or one[1] == step.action]
        lowest = ranked[-1][0]  # Only differences between Q-values mean anything.
        bars = [
            Bar(action, lowest, value, f"{value:.3f}", STRONG if action == step.action else PLAIN)
            for value, action in ranked
        ]
        self.ui.qValuesLabel.text = barChart(bars)
