"""The sequence selectors."""

import functools
from collections.abc import Callable

from slicer.i18n import tr as _

from brainrl.imaging.sequences import SEQUENCES
from brainrl.scene.nodes import Node
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget, showWarnings


class StudySection(Section):
    """It folds when `result` gives a new node, and opens again for a study with none."""

    def __init__(self, panel: Panel, slot: Widget, result: Callable[[], Node | None]) -> None:
        super().__init__(panel, slot, COMMON_UI / "Study.ui")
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
