"""The Train tab."""

from slicer.i18n import tr as _

from brainrl.scene.targets import TUMOR
from brainrl.worker.job import Job
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, Widget
from BrainRLCommon.training import TrainingSection


class CasesSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Train"))
        ui, logic = self.ui, self.logic
        self.training = TrainingSection(panel, ui.trainingSlot, lambda: logic.target, self._train)
        self.onClick(
            ui.exportBoxesButton, lambda: self._announce(logic.exportFindings(ui.dataPath.currentPath))
        )
        self.onClick(ui.exportMaskButton, self._exportOutline)

    def refresh(self) -> None:
        self.ui.exportBoxesButton.visible = self.ui.continueCheck.visible = self.logic.target == TUMOR

    def _train(self, out: str, preset: str) -> Job:
        return self.logic.train(self.ui.dataPath.currentPath, out, preset, self.ui.continueCheck.checked)

    def _exportOutline(self) -> None:
        outline = self.logic.currentOutline
        self._announce(self.logic.exportMask(self.ui.dataPath.currentPath, outline and outline.segmentation))

    def _announce(self, export: Job) -> None:
        export.then(
            lambda folder: self.panel.status.showMessage(_("Saved as {folder}").format(folder=folder))
        )
