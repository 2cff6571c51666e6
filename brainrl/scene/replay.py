"""A search as nodes that play: the box, its Grad-CAM and the Q-values of each step, and charts over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from brainrl.results import Finding
from brainrl.scene import markups, tables
from brainrl.scene.findings import SEARCH_COLOR, FindingNodes
from brainrl.scene.nodes import ROI, TABLE, Folder, Node, linked
from brainrl.scene.sequences import Playback, add_browser, add_sequence
from brainrl.scene.views import set_visible
from brainrl.scene.volumes import style_heat_map

_POSITION = ("right (mm)", "anterior (mm)", "superior (mm)")
_SIZE = ("width (mm)", "length (mm)", "height (mm)")


class ReplayNodes(Playback):
    box = linked("Box")
    gradcam = linked("Gradcam")

    @classmethod
    def find(cls, finding: FindingNodes) -> "ReplayNodes | None":
        return cls(finding.browser) if finding.browser else None

    @classmethod
    def of(cls, finding: FindingNodes) -> "ReplayNodes":
        """Built on first use: most weak findings are never looked at."""
        return cls.find(finding) or _build(finding)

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
        return _plot(self.browser, "overlap", "IoU and reward", {"IoU": iou, "reward": reward})

    def plot_search(self, search: Finding) -> None:
        """Chart the box's position and size, and the values of the actions that mattered most."""
        boxes = [step.box for step in search.trajectory]
        for key, title, names, values in (
            ("position", "Center of the box", _POSITION, [box.center_ras_mm for box in boxes]),
            ("size", "Size of the box", _SIZE, [box.size_mm for box in boxes]),
        ):
            _plot(self.browser, key, title, dict(zip(names, np.round(values, 2).T, strict=True)))
        _plot(self.browser, "q_values", "Q-values by action", _leading_q_values(search))


def _build(finding: FindingNodes) -> ReplayNodes:
    name, folder, search = finding.roi.GetName(), finding.folder, finding.own_search()
    box, gradcam = folder.add(ROI, f"{name} step box"), None
    markups.style_outline(box, SEARCH_COLOR).SetVisibility(False)
    q_values = folder.add(TABLE, f"{name} step Q-values")
    proxies = [(_box_steps(folder, name, search), box), (_q_value_steps(folder, name, search), q_values)]
    if finding.gradcams:
        gradcam = style_heat_map(folder.add("vtkMRMLScalarVolumeNode", f"{name} Grad-CAM"))
        proxies.append((finding.gradcams, gradcam))
    replay = ReplayNodes(add_browser(folder, f"{name} search", proxies))
    finding.browser, replay.box, replay.gradcam = replay.browser, box, gradcam
    for node in filter(None, [box, gradcam]):
        node.SetAndObserveTransformNodeID(finding.roi.GetTransformNodeID())
    replay.plot_search(finding.search())
    return replay


def _box_steps(folder: Folder, name: str, search: Finding) -> Node:
    item = slicer.vtkMRMLMarkupsROINode()
    item.SetLocked(True)
    boxes = (markups.write_box(item, step.box) for step in search.trajectory)
    return provide_units(add_sequence(folder, f"{name} box steps", boxes))


def provide_units(sequence: Node) -> Node:
    """Markups look up their units in a selection node. Without one, a save logs a warning for each step."""
    sequence.GetSequenceScene().AddNode(slicer.vtkMRMLSelectionNode())
    return sequence


def _q_value_steps(folder: Folder, name: str, search: Finding) -> Node:
    item = slicer.vtkMRMLTableNode()
    steps: Any = ({"action": search.actions, "Q-value": step.q_values} for step in search.trajectory)
    return add_sequence(folder, f"{name} Q-value steps", (tables.write_table(item, one) for one in steps))


def _leading_q_values(search: Finding) -> tables.TableColumns:
    """Those of the last action, then of the most often taken, then of the best valued."""
    values = np.array([step.q_values for step in search.trajectory])
    taken = [step.action for step in search.trajectory]
    columns = dict(zip(search.actions, values.T, strict=True))
    ranked = sorted(columns, key=lambda one: (one != taken[-1], -taken.count(one), -columns[one].mean()))
    return {action: columns[action] for action in ranked[: tables.MOST_LINES]}


def _plot(browser: Node, key: str, title: str, columns: tables.TableColumns) -> Node:
    """One line for each column, in place of any that the chart had."""
    name, folder = f"{browser.GetName()} {title}", Folder.holding(browser)
    table = folder.referenced(browser, f"BrainRL.Table.{key}", TABLE, name)
    tables.write_points(table, {"step": range(1, len(next(iter(columns.values()))) + 1), **columns})
    chart = browser.GetNodeReference(f"BrainRL.Chart.{key}") or tables.add_chart(folder, name, title)
    browser.SetNodeReferenceID(f"BrainRL.Chart.{key}", chart.GetID())
    while line := chart.GetNthPlotSeriesNode(0):
        folder.scene.RemoveNode(line)
    for column in columns:
        tables.add_line(chart, table, column)
    return tables.fit_axes(chart)
