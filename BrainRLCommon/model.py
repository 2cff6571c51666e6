"""The list of models for a task."""

from collections.abc import Callable
from pathlib import Path

import qt
from slicer.i18n import tr as _

from BrainRLCommon import models
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget, fillCombo


class ModelSection(Section):
    def __init__(self, panel: Panel, slot: Widget, task: Callable[[], str]) -> None:
        super().__init__(panel, slot, COMMON_UI / "Model.ui")
        self.task = task
        self._folders: list[Path | None] = []
        self.on(self.ui.modelCombo, "activated(int)", lambda n: self.logic.setModel(task(), self._folders[n]))
        self.onClick(self.ui.addModelButton, self._add)

    def refresh(self) -> None:
        model = self.logic.model(self.task())
        chosen = Path(model) if model else None
        self._folders = list(dict.fromkeys([None, *models.ownModels(self.task()), chosen]))
        names = [f"{one.name} ({one.parent})" if one else _("Shipped with BrainRL") for one in self._folders]
        fillCombo(self.ui.modelCombo, names, self._folders.index(chosen))

    def _add(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.panel.parent, _("Choose a model folder")):
            self.logic.setModel(self.task(), folder)
