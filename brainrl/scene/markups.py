"""Boxes as ROI nodes and paths as curves, drawn so that they hide no lesion."""

import numpy as np
import slicer

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, translation
from brainrl.scene.frames import box_to_world
from brainrl.scene.nodes import ROI, Folder, Node

Color = tuple[float, float, float]


def write_box(roi: Node, box: Box) -> Node:
    """`box` is in the node's own coordinates."""
    placement = translation(box.center_ras_mm)
    placement[:3, :3] = box.axes_ras.T
    placement[:3, 2] *= np.sign(np.linalg.det(box.axes_ras))  # An ROI cannot be left-handed.
    with slicer.util.NodeModify(roi):
        roi.GetObjectToNodeMatrix().DeepCopy(slicer.util.vtkMatrixFromArray(placement))
        roi.SetSize(*box.size_mm)
    roi.SetNthControlPointVisibility(0, False)  # The center's dot.
    return roi


def own_box(roi: Node) -> Box:
    placement = slicer.util.arrayFromVTKMatrix(roi.GetObjectToNodeMatrix())
    return Box(placement[:3, 3], np.array(roi.GetSize()), placement[:3, :3].T)


def read_box(roi: Node) -> Box:
    # Not `GetSizeWorld`: it is wrong under a transform that shears.
    return box_to_world(roi, own_box(roi))


def read_drawn_box(roi: Node) -> Box:
    if not roi.IsA(ROI):
        raise InputError("not a box (ROI)", about=roi.GetName())
    if min(roi.GetSize()) <= 0:
        raise InputError("the box is empty; draw it first", about=roi.GetName())
    return read_box(roi)


def read_places(markups: Node) -> list[Box]:
    """An ROI's box, or a box of no size for each placed point."""
    if markups.IsA(ROI):
        return [read_drawn_box(markups)]
    points = [
        Box.aligned(tuple(markups.GetNthControlPointPositionWorld(n)), np.zeros(3))
        for n in range(markups.GetNumberOfControlPoints())
        if markups.GetNthControlPointPositionStatus(n) == markups.PositionDefined
    ]
    if not points:
        raise InputError("has no point; place one first", about=markups.GetName())
    return points


def write_path(curve: Node, points_mm: np.ndarray) -> Node:
    moved = np.append(True, np.linalg.norm(np.diff(points_mm, axis=0), axis=1) > 1e-3)
    curve.SetCurveTypeToLinear()
    slicer.util.updateMarkupsControlPointsFromArray(curve, points_mm[moved])
    curve.SetLocked(True)
    return curve


def style_outline(markups: Node, color: Color) -> Node:
    """Thin lines only. Slicer's default fills an ROI and puts a label and handles on it."""
    markups.CreateDefaultDisplayNodes()
    display = markups.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetColor(color)
        display.SetSelectedColor(color)
        clear_fill(display)
        display.SetOutlineOpacity(1.0)
        display.SetPropertiesLabelVisibility(False)
        display.SetPointLabelsVisibility(False)
        display.SetGlyphType(display.Vertex2D)
        display.SetGlyphScale(1.0)
        display.SetLineThickness(0.4)
        display.SetHandlesInteractive(False)
    return display


def add_fixed_box(folder: Folder, name: str, box: Box, color: Color) -> Node:
    """One without handles. `box` is in the node's own coordinates."""
    roi = write_box(folder.add(ROI, name), box)
    style_outline(roi, color)
    set_editable(roi, False)
    return roi


def clear_fill(display: Node) -> None:
    """Not by turning it off: an ROI with no fill has no bounds, and the 3D view leaves it out."""
    display.SetFillVisibility(True)
    display.SetFillOpacity(0.0)


def set_editable(roi: Node, editable: bool) -> None:
    roi.SetLocked(not editable)
    display = roi.GetDisplayNode()
    display.SetInteractionHandleScale(1.5)
    display.SetHandlesInteractive(editable)
