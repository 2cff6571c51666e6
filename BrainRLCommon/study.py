"""The sequence selectors."""

import functools

from brainrl.imaging.sequences import SEQUENCES
from brainrl.scene.nodes import Node
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget


class StudySection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, COMMON_UI / "Study.ui")
        self.selectors = {name: getattr(self.ui, f"{name}Selector") for name in SEQUENCES}
        for name, selector in self.selectors.items():
            self.onNode(selector, functools.partial(self._choose, name))
        self.onClick(self.ui.fillButton, self.logic.fillVolumes)
        self.onClick(self.ui.demoButton, self.logic.loadDemo)

    def refresh(self) -> None:
        volumes = self.logic.volumes
        for name, selector in self.selectors.items():
            selector.setCurrentNode(volumes.get(name))

    def _choose(self, name: str, node: Node | None) -> None:
        self.logic.setVolumes({**self.logic.volumes, name: node})
