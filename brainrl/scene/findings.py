"""A finding in the scene: its ROI node, which also carries the search that led to it and the review."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import slicer
from numpy.typing import ArrayLike

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.results import NOTHING_HERE, Finding
from brainrl.reviews import Decision
from brainrl.scene import markups
from brainrl.scene.frames import ResultFrame, box_to_world
from brainrl.scene.nodes import MAIN_NODE, ROI, Folder, NodeGroup, linked, read_record, recorded, write_record
from brainrl.scene.sequences import add_sequence
from brainrl.scene.views import set_visible
from brainrl.scene.volumes import write_volume
from brainrl.targets import all_targets

Origin = Literal["agent", "started", "drawn"]
"""Found with no help, found by an agent that the user started, or drawn by the user."""

SEARCH_COLOR = (0.2, 0.75, 1.0)
STATUS_COLORS = {"unreviewed": (1.0, 0.9, 0.1), "accepted": (0.2, 0.9, 0.3), "rejected": (0.75, 0.45, 0.85)}


def labeled_side(label: str) -> str | None:
    """A bilateral target's finding has its side in its label."""
    return next((one.parts[label].side for one in all_targets().values() if label in one.parts), None)


class FindingNodes(NodeGroup):
    KIND, NODE_CLASS = "Finding", ROI
    roi = MAIN_NODE
    number: int = recorded("number")
    origin: Origin = recorded("origin")
    status: Decision = recorded("status")
    note: str = recorded("note", default="")
    path = linked("Path")
    gradcams = linked("Gradcams")
    browser = linked("Replay")

    @classmethod
    def add(
        cls, parent: Folder, frame: ResultFrame, finding: Finding, number: int, origin: Origin
    ) -> "FindingNodes":
        side = f" ({finding.label})" if labeled_side(finding.label) else ""
        name = f"{parent.name} finding {number}{side}"
        folder = parent.add_folder(f"Finding {number}{side}", expanded=False)
        own = _moved(finding, frame.box)
        nodes = cls(frame.adopt(markups.add_fixed_box(folder, name, own.box, STATUS_COLORS["unreviewed"])))
        write_record(nodes.roi, "Search", own.to_json())
        nodes.annotate(number=number, origin=origin, status="unreviewed")

        path = nodes.path = frame.adopt(folder.add("vtkMRMLMarkupsCurveNode", f"{name} path"))
        markups.write_path(path, np.array([step.box.center_ras_mm for step in own.trajectory]))
        display = markups.style_outline(path, SEARCH_COLOR)
        display.SetCurveLineSizeMode(display.UseLineDiameter)
        display.SetLineDiameter(1.2)
        display.SetOccludedVisibility(True)  # It ends inside the outlined tumor.
        display.SetOccludedOpacity(0.8)
        display.SetSliceProjection(True)
        display.SetVisibility2D(False)
        display.SetVisibility(False)

        if gradcams := [frame.volume(step.gradcam) for step in finding.trajectory if step.gradcam]:
            item = slicer.vtkMRMLScalarVolumeNode()
            items = (write_volume(item, gradcam) for gradcam in gradcams)
            nodes.gradcams = add_sequence(folder, f"{name} Grad-CAM steps", items)
        return nodes

    @property
    def label(self) -> str:
        return read_record(self.roi, "Search")["label"]

    @property
    def confidence(self) -> float | None:
        """None for a box that the user drew."""
        return None if self.origin == "drawn" else read_record(self.roi, "Search")["confidence"]

    @property
    def box(self) -> Box:
        """As it is now, with the user's changes."""
        return markups.read_box(self.roi)

    @property
    def edited(self) -> bool:
        found, now = self.own_search().box, markups.own_box(self.roi)
        return not np.allclose(np.sort(found.corners_ras_mm, 0), np.sort(now.corners_ras_mm, 0), atol=0.01)

    def own_search(self) -> Finding:
        """The search as the agent made it, in the ROI's own coordinates and without Grad-CAM."""
        return Finding.from_json(read_record(self.roi, "Search"))

    def search(self) -> Finding:
        """The same in world coordinates."""
        return _moved(self.own_search(), lambda box: box_to_world(self.roi, box))

    def set_status(self, status: Decision) -> None:
        if status not in STATUS_COLORS:
            raise InputError(f"a finding is one of {', '.join(STATUS_COLORS)}", about=status)
        self.annotate(status=status)
        self.roi.GetDisplayNode().SetSelectedColor(STATUS_COLORS[status])

    def resize(self, size_mm: ArrayLike) -> None:
        """About its center. `size_mm` is in the order of `box.size_mm`."""
        size = np.asarray(size_mm, float)
        if size.shape != (3,) or not (np.isfinite(size) & (size > 0)).all():
            raise InputError("a box needs three sizes above zero")
        self.roi.SetSize(*(size * markups.own_box(self.roi).size_mm / self.box.size_mm))

    def restore(self) -> None:
        """Undo the user's changes to the box."""
        markups.write_box(self.roi, self.own_search().box)

    def show(self, listed: bool, selected: bool) -> None:
        set_visible(self.roi, listed)
        set_visible(self.path, selected)
        self.roi.GetDisplayNode().SetOutlineOpacity(1.0 if selected else 0.5)
        if not selected:
            markups.set_editable(self.roi, False)

    @property
    def is_kept(self) -> bool:
        """Whether it counts as a lesion. A start that led to nothing does, if the user accepts it."""
        return self.status == "accepted" or (self.status != "rejected" and self.label != NOTHING_HERE)

    def passes(self, min_confidence: float) -> bool:
        """The confidence threshold never hides what the user has worked on."""
        untouched = self.origin == "agent" and self.status == "unreviewed" and not self.edited
        return not untouched or (self.confidence or 0.0) >= min_confidence


def _moved(finding: Finding, move: Callable[[Box], Box]) -> Finding:
    return replace(finding, trajectory=[replace(step, box=move(step.box)) for step in finding.trajectory])
