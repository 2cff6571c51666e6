"""The choice of target, and the button that searches for it."""

from slicer.i18n import tr as _

from brainrl.scene.targets import TARGETS, TUMOR
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section


class TargetSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui, logic = self.ui, self.logic
        self.on(ui.targetCombo, "activated(int)", lambda index: logic.setTarget(TARGETS[index]))
        self.on(ui.preparedCheck, "clicked(bool)", logic.setKeepPrepared)
        self.onClick(ui.findButton, logic.localize)

    def refresh(self) -> None:
        ui, tumor = self.ui, self.logic.target == TUMOR
        ui.targetCombo.setCurrentIndex(TARGETS.index(self.logic.target))
        ui.preparedCheck.checked = self.logic.keepPrepared
        ui.findButton.text = _("Find tumors") if tumor else _("Find the hippocampi")
        ui.scopeLabel.text = (
            _("For research only, not for diagnosis. No finding does not exclude disease.")
            if tumor
            else _("For research only, not for diagnosis. Assumes an adult's T1 without focal lesions.")
        )
