"""The choice of target, the options of a search, and the button that starts it."""

from slicer.i18n import tr as _

from brainrl.scene.targets import TARGETS, TUMOR
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, Widget


class OptionsSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Options"))
        self.on(self.ui.preparedCheck, "clicked(bool)", self.logic.setKeepPrepared)

    def refresh(self) -> None:
        self.ui.preparedCheck.checked = self.logic.keepPrepared


class TargetSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui, logic = self.ui, self.logic
        self.on(ui.targetCombo, "activated(int)", lambda index: logic.setTarget(TARGETS[index]))
        self.onClick(ui.findButton, self._find)

    def _find(self) -> None:
        self.logic.localize()
        self.ui.tabs.setCurrentWidget(self.ui.reviewTab)

    def refresh(self) -> None:
        ui, tumor = self.ui, self.logic.target == TUMOR
        ui.targetCombo.setCurrentIndex(TARGETS.index(self.logic.target))
        ui.findButton.text = _("Find tumors") if tumor else _("Find the hippocampi")
        ui.scopeLabel.text = (
            _("For research only, not for diagnosis. No finding does not exclude disease.")
            if tumor
            else _("For research only, not for diagnosis. Assumes an adult's T1 without focal lesions.")
        )
