"""A search as nodes that play: the box, its Grad-CAM and the Q-values of each step, and charts over time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import slicer

from brainrl.results import Finding
from brainrl.scene import markups, tables
from brainrl.scene.findings import SEARCH_COLOR, FindingNodes
from brainrl.scene.nodes import Folder, Node
from brainrl.scene.sequences import add_browser, add_sequence, at_end
from brainrl.scene.views import set_visible
from brainrl.scene.volumes import style_heat_map

_POSITION = ("right (mm)", "anterior (mm)", "superior (mm)")
_SIZE = ("width (mm)", "length (mm)", "height (mm)")


@dataclass(frozen=True)
class Replay:
    browser: Node

    @classmethod
    def find(cls, finding: FindingNodes) -> "Replay | None":
        browser = finding.roi.GetNodeReference("BrainRL.Replay")
        return cls(browser) if browser else None

    @classmethod
    def of(cls, finding: FindingNodes) -> "Replay":
        """Built on first use: most weak findings are never looked at."""
        return cls.find(finding) or cls(_build(finding))

    @property
    def step(self) -> int:
        return self.browser.GetSelectedItemNumber()

    @property
    def at_end(self) -> bool:
        return at_end(self.browser)

    @property
    def box(self) -> Node | None:
        return self.browser.GetNodeReference("BrainRL.Box")

    @property
    def gradcam(self) -> Node | None:
        return self.browser.GetNodeReference("BrainRL.Gradcam")

    def show(self, path: Node | None, underway: bool) -> None:
        """The box, and the path in the slices. Once the search is over they would only cover the lesion."""
        set_visible(self.box, underway)
        if path is not None:
            path.GetDisplayNode().SetVisibility2D(underway)

    def chart(self, name: str) -> Node | None:
        """`q_values`, `position`, `size` or, after `set_overlap`, `overlap`."""
        return self.browser.GetNodeReference(f"BrainRL.Chart.{name}")

    def set_overlap(self, iou: Sequence[float], reward: Sequence[float | None]) -> Node:
        """Chart each step's agreement with a reference."""
        name, folder = self.browser.GetName(), Folder.holding(self.browser)
        table = folder.referenced(self.browser, "BrainRL.Overlap", "vtkMRMLTableNode", f"{name} IoU")
        tables.write_table(table, {"step": range(len(iou)), "IoU": iou, "reward": reward})
        return self.chart("overlap") or _plot(
            self.browser, "overlap", "IoU and reward", table, ("IoU", "reward")
        )


def _build(finding: FindingNodes) -> Node:
    name, folder, search = f"Finding {finding.number}", Folder.holding(finding.roi), finding.own_search()
    box = folder.add("vtkMRMLMarkupsROINode", f"{name} step box")
    markups.style_outline(box, SEARCH_COLOR).SetVisibility(False)
    q_values = folder.add("vtkMRMLTableNode", f"{name} Q-values")
    proxies = [(_box_steps(folder, name, search), box), (_q_value_steps(folder, name, search), q_values)]
    placed = {"Box": box}
    if gradcams := finding.roi.GetNodeReference("BrainRL.Gradcams"):
        placed["Gradcam"] = folder.add("vtkMRMLScalarVolumeNode", f"{name} Grad-CAM")
        style_heat_map(placed["Gradcam"])
        proxies.append((gradcams, placed["Gradcam"]))
    browser = add_browser(folder, f"{name} search", proxies)
    finding.roi.SetNodeReferenceID("BrainRL.Replay", browser.GetID())
    for role, node in placed.items():
        node.SetAndObserveTransformNodeID(finding.roi.GetTransformNodeID())
        browser.SetNodeReferenceID(f"BrainRL.{role}", node.GetID())

    chart = tables.add_chart(folder, f"{name} search: Q-values", "action", "Q-value")
    tables.add_bars(chart, q_values, "action", "Q-value")
    browser.SetNodeReferenceID("BrainRL.Chart.q_values", chart.GetID())
    steps = tables.write_table(
        folder.add("vtkMRMLTableNode", f"{name} steps"), _step_columns(finding.search())
    )
    _plot(browser, "position", "position", steps, _POSITION)
    _plot(browser, "size", "box size", steps, _SIZE)
    return browser


def _box_steps(folder: Folder, name: str, search: Finding) -> Node:
    item = slicer.vtkMRMLMarkupsROINode()
    item.SetLocked(True)
    boxes = (markups.write_box(item, step.box) for step in search.trajectory)
    sequence = add_sequence(folder, f"{name} box steps", boxes)
    # Markups look up their units there, and without it every save would log a warning for each step.
    sequence.GetSequenceScene().AddNode(slicer.vtkMRMLSelectionNode())
    return sequence


def _q_value_steps(folder: Folder, name: str, search: Finding) -> Node:
    item = slicer.vtkMRMLTableNode()
    columns: Iterable[tables.Columns] = (
        {"action": search.actions, "Q-value": step.q_values} for step in search.trajectory
    )
    return add_sequence(folder, f"{name} Q-value steps", (tables.write_table(item, one) for one in columns))


def _step_columns(search: Finding) -> tables.Columns:
    steps = search.trajectory
    placements = np.array([[*step.box.center_ras_mm, *step.box.size_mm] for step in steps]).round(2)
    return {
        "step": range(len(steps)),
        "action": [step.action for step in steps],
        **dict(zip(_POSITION + _SIZE, placements.T, strict=True)),
    }


def _plot(browser: Node, key: str, title: str, table: Node, columns: Sequence[str]) -> Node:
    chart = tables.add_chart(Folder.holding(browser), f"{browser.GetName()}: {title}", "step")
    for column in columns:
        tables.add_line(chart, table, "step", column)
    browser.SetNodeReferenceID(f"BrainRL.Chart.{key}", chart.GetID())
    return chart
