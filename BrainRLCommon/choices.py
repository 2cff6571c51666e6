"""The sections of both panels that choose the study, a model and the worker's Python."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from brainrl.imaging.sequences import SEQUENCES
from brainrl.scene.nodes import Node
from BrainRLCommon import settings
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section
from BrainRLCommon.widgets import Widget, fillCombo, showWarnings


class StudySection(Section):
    """It folds when `result` gives a new node, and opens again for a study with none."""

    def __init__(self, panel: Panel, slot: Widget, result: Callable[[], Node | None]) -> None:
        super().__init__(panel, slot, "Study")
        self._result = result
        self._foldedFor: str | None = None
        self.selectors = {name: getattr(self.ui, f"{name}Selector") for name in SEQUENCES}
        for name, selector in self.selectors.items():
            self.onNode(selector, functools.partial(self._choose, name))
        self.onNode(self.ui.brainMaskSelector, self.logic.setBrainMask)
        self.onClick(self.ui.fillButton, self.logic.fillVolumes)
        self.onClick(self.ui.demoButton, self.logic.loadDemo)

    def refresh(self) -> None:
        volumes = self.logic.volumes
        for name, selector in self.selectors.items():
            selector.setCurrentNode(volumes.get(name))
        self.ui.brainMaskSelector.setCurrentNode(self.logic.brainMask)
        self.ui.brainMaskSelector.enabled = bool(volumes)
        note = _("Several series could be {sequence}: {names}. Choose one.")
        ties = [
            note.format(sequence=self._caption(name), names=", ".join(node.GetName() for node in nodes))
            for name, nodes in self.logic.undecided.items()
        ]
        showWarnings(self.ui.tiesLabel, ties)
        # Folded, the title still tells which sequences a job reads.
        names = ", ".join(map(self._caption, volumes))
        self.ui.studyFold.text = _("Study: {sequences}").format(sequences=names) if names else _("Study")
        result = self._result()
        if (resultId := result and result.GetID()) != self._foldedFor:
            self.ui.studyFold.collapsed, self._foldedFor = result is not None and not ties, resultId

    def _caption(self, name: str) -> str:
        return getattr(self.ui, f"{name}SelectorCaption").text.rstrip(":")

    def _choose(self, name: str, node: Node | None) -> None:
        self.logic.setVolumes({**self.logic.volumes, name: node})


class ModelSection(Section):
    def __init__(self, panel: Panel, slot: Widget, task: Callable[[], str]) -> None:
        super().__init__(panel, slot, "Model")
        self.task = task
        self._folders: list[Path | None] = []
        self.on(self.ui.modelCombo, "activated(int)", lambda n: self.logic.setModel(task(), self._folders[n]))
        self.onClick(self.ui.addModelButton, self._add)

    def refresh(self) -> None:
        model = self.logic.model(self.task())
        chosen = Path(model) if model else None
        self._folders = list(dict.fromkeys([None, *settings.ownModels(self.task()), chosen]))
        names = [f"{one.name} ({one.parent})" if one else _("Shipped with BrainRL") for one in self._folders]
        fillCombo(self.ui.modelCombo, names, self._folders.index(chosen))

    def _add(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.panel.parent, _("Choose a model folder")):
            self.logic.setModel(self.task(), folder)


class SettingsSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.on(ui.pythonPath, "currentPathChanged(QString)", settings.setOtherPython)
        self.onClick(ui.installButton, self.panel.offerSetup)
        self.onClick(ui.stopButton, logic.workers.review.stop)

    def refresh(self) -> None:
        if self.ui.pythonPath.currentPath != settings.otherPython():
            self.ui.pythonPath.currentPath = settings.otherPython()
        if settings.otherPython():
            state = _("The worker runs in the Python below, which must have BrainRL's packages.")
        elif settings.isSetUp():
            state = _("The packages are in {folder}").format(folder=settings.packageFolder())
        else:
            state = _("The packages are not installed yet. BrainRL asks before its first job.")
        self.ui.stateLabel.text = state
        self.ui.installButton.enabled = not settings.otherPython()
        self.ui.stopButton.enabled = self.logic.workers.review.pid is not None
