"""Label volumes as segmentation nodes with standard terminology, and users' masks as label volumes."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import EDEMA, ENHANCING, NECROSIS
from brainrl.scene.nodes import Node
from brainrl.scene.volumes import read_volume, unwarped, without_margins, world_affine


class _Style(NamedTuple):
    name: str
    color: tuple[float, float, float]
    snomed_type: str


_STYLES = {
    "necrosis": _Style("Necrosis", (0.35, 0.55, 1.0), "6574001^Necrosis"),
    "edema": _Style("Edema", (0.3, 0.85, 0.45), "79654002^Edema"),
    "enhancing": _Style("Enhancing tumor", (1.0, 0.3, 0.25), "108369006^Neoplasm"),
    "whole": _Style("Whole tumor", (0.95, 0.75, 0.2), "108369006^Neoplasm"),
}
_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^49755003^Morphologically Altered Structure"
    "~SCT^{}~^^~Anatomic codes - DICOM master list~SCT^12738006^Brain~^^"
)
_LABEL_OF_NAME = {r"necro|non.?enhanc|\bcore\b": NECROSIS, r"edema|whole": EDEMA, r"enhanc": ENHANCING}
# Inner parts are painted last, in case the user's segments overlap.
_PAINT_ORDER = (EDEMA, NECROSIS, ENHANCING, 4)


def write_segments(node: Node, labels: Volume, names: Mapping[int, str]) -> Node:
    """Replace the segments. `labels` is in the node's own coordinates."""
    image = _oriented_image(labels)
    segmentation = node.GetSegmentation()
    segmentation.RemoveAllSegments()
    for value, key in names.items():
        style, segment = _STYLES[key], slicer.vtkSegment()
        segment.SetName(style.name)
        segment.SetColor(style.color)
        segment.SetTerminology(_TERMINOLOGY.format(style.snomed_type))
        segment.SetLabelValue(value)
        segment.AddRepresentation(
            slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName(), image
        )
        segmentation.AddSegment(segment, key)
    return node


def _oriented_image(labels: Volume) -> "slicer.vtkOrientedImageData":
    """On the lattice of `labels`, but only as large as what is labeled."""
    image, kept = slicer.vtkOrientedImageData(), without_margins(labels)
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(labels.affine))
    image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)  # Even an empty one needs a type.
    if kept.array.any():
        first = np.round(labels.grid.to_ijk(kept.affine[:3, 3])).astype(int)
        image.SetExtent(*np.column_stack([first, first + kept.array.shape - 1]).ravel().tolist())
        image.GetPointData().SetScalars(numpy_to_vtk(kept.array.astype(np.uint8).ravel("F"), deep=True))
    return image


def style_segments(node: Node) -> None:
    """Faint fills, and edema that the core shows through in 3D."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetOpacity2DFill(0.15)
    display.SetSliceIntersectionThickness(2)
    if node.GetSegmentation().GetSegment("edema"):
        display.SetSegmentOpacity3D("edema", 0.3)


def read_mask(node: Node, image: Node) -> Volume:
    """A label map as it is, or a segmentation's visible segments on the grid of `image`."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        return read_volume(node)
    labels = _segment_labels(node)
    if not labels:
        raise InputError(f"{node.GetName()}: has no visible segment")
    ids, values = vtk.vtkStringArray(), vtk.vtkIntArray()
    for segment_id in sorted(labels, key=lambda segment_id: _PAINT_ORDER.index(labels[segment_id])):
        ids.InsertNextValue(segment_id)
        values.InsertNextValue(labels[segment_id])
    node.CreateBinaryLabelmapRepresentation()
    image, merged = unwarped(image), slicer.vtkOrientedImageData()
    slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
        node, image, ids, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY, merged, values
    )
    shape = image.GetImageData().GetDimensions()
    array = np.zeros(shape, np.uint8, order="F")
    if not merged.IsEmpty():
        array[:] = vtk_to_numpy(merged.GetPointData().GetScalars()).reshape(shape, order="F")
    return Volume(array, world_affine(image))


def _segment_labels(node: Node) -> dict[str, int]:
    segmentation, display = node.GetSegmentation(), node.GetDisplayNode()
    return {
        segment_id: _label_of(segment_id, segmentation.GetSegment(segment_id).GetName())
        for segment_id in segmentation.GetSegmentIDs()
        if display is None or display.GetSegmentVisibility(segment_id)
    }


def _label_of(segment_id: str, name: str) -> int:
    """A segment that names no part is undivided tumor, which has edema's label."""
    for pattern, label in _LABEL_OF_NAME.items():
        if re.search(pattern, name, re.IGNORECASE):
            return label
    # Slicer gives these IDs to the labels of a file. Segments that the user adds get unique IDs instead.
    from_file = re.fullmatch(r"(?:Segment|Label)_([1-4])", segment_id)
    return int(from_file[1]) if from_file else EDEMA
