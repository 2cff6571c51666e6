"""Label volumes as segmentation nodes with standard terminology, and users' masks as label volumes."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, transform_points
from brainrl.imaging.labels import EDEMA, NO_TUMOR, PART_LABELS, Part, paint, tumor_part
from brainrl.imaging.reference import Reference, noted_regions, of_label_file, of_segments
from brainrl.scene.hierarchy import check_one_patient
from brainrl.scene.nodes import SEGMENTATION, Node
from brainrl.scene.volumes import read_volume, unwarped, without_margins, world_affine
from brainrl.targets import part_named
from brainrl.targets.target import Target

BRAIN = "brain mask"
_LABEL_MAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()
_BRAIN_PART = Part("brain", (242, 178, 204), ("12738006", "Brain"), is_anatomy=True)
_SIDES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right", None: "^^"}


def _terminology(part: Part) -> str:
    category = (
        "123037004^Anatomical Structure" if part.is_anatomy else "49755003^Morphologically Altered Structure"
    )
    region = "^^" if part.is_anatomy else "SCT^12738006^Brain"
    return (
        f"Segmentation category and type - DICOM master list~SCT^{category}~SCT^{'^'.join(part.code)}"
        f"~{_SIDES[part.side]}~Anatomic codes - DICOM master list~{region}~^^"
    )


def write_segments(node: Node, labels: Volume, names: Mapping[int, str]) -> Node:
    """Replace the segments. `labels` is in the node's own coordinates."""
    image = _oriented_image(labels)
    segmentation = node.GetSegmentation()
    segmentation.RemoveAllSegments()
    for value, key in names.items():
        segment, part = slicer.vtkSegment(), _BRAIN_PART if key == BRAIN else part_named(key)
        segment.SetName(part.title.capitalize())
        segment.SetColor(np.divide(part.color, 255))
        segment.SetTerminology(_terminology(part))
        segment.SetLabelValue(value)
        segment.AddRepresentation(_LABEL_MAP, image)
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


def style_segments(node: Node) -> Node:
    """Faint fills, and edema that the core shows through in 3D."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetOpacity2DFill(0.15)
    display.SetSliceIntersectionThickness(2)
    if node.GetSegmentation().GetSegment("edema"):
        display.SetSegmentOpacity3D("edema", 0.3)
    return node


def segment_colors(node: Node) -> dict[str, tuple[str, str]]:
    """The name and the color, as `#rrggbb`, that each segment has now, by its ID."""
    if not node.IsA(SEGMENTATION):
        return {}
    return {
        key: (one.GetName(), "#" + bytes(round(255 * share) for share in one.GetColor()).hex())
        for key, one in _segments(node).items()
    }


def read_mask(node: Node, image: Node) -> Reference:
    """A tumor: a label map, or a segmentation's visible segments on the grid of `image`."""
    name = node.GetName()
    if not _is_segmentation(node, image):
        return _as_its_file(node, read_volume(node))
    names = _visible_segments(node)
    parts = {key: _part_of(key, one) for key, one in names.items()}
    labels = {
        key: PART_LABELS[part] if isinstance(part, str) else part
        for key, part in parts.items()
        if part != NO_TUMOR
    }
    if not labels:
        raise InputError("by their names, none of its visible segments is tumor", about=name)
    alone = {key: _merged(node, image, {key: 1}) for key in labels}
    layers = [(labels[key], one.array.view(bool)) for key, one in alone.items()]
    grid = next(iter(alone.values())).grid
    merged = Volume(paint(grid.shape, layers, EDEMA), grid.affine)
    told = [key for key in labels if tumor_part(names[key]) or alone[key].array.any()]
    if all(isinstance(parts[key], int) for key in told):
        return _as_its_file(node, merged)
    return of_segments(merged, {names[key]: parts[key] for key in told}, name)


def _as_its_file(node: Node, labels: Volume) -> Reference:
    storage = node.GetStorageNode()
    path = storage.GetFileName() if storage else None
    return of_label_file(labels, node.GetName(), noted_regions(Path(path)) if path else (), node.GetName())


def read_named(node: Node, image: Node) -> tuple[Volume, dict[int, str]]:
    """Any structures, and the name of each value. A label map has no names."""
    if not _is_segmentation(node, image):
        return read_volume(node), {}
    names = _visible_segments(node)
    values = {key: value for value, key in enumerate(names, 1)}
    return _merged(node, image, values), dict(enumerate(names.values(), 1))


def read_annotation(node: Node, image: Node, target: Target) -> tuple[Volume, dict[int, str] | None]:
    """A mask of the target, and for a bilateral one the segments' names, which tell the sides."""
    return read_named(node, image) if target.bilateral else (read_mask(node, image), None)


def read_region(node: Node, image: Node) -> Volume:
    """Every label or visible segment, as one."""
    labels = read_named(node, image)[0]
    return Volume((labels.array > 0).astype(np.uint8), labels.affine)


def segments_digest(node: Node) -> str:
    """Changes with any edit, but not when Slicer crops or reorders the voxels in saving a scene."""
    parts = []
    for segment_id, segment in _segments(node).items():
        image, moments = node.GetBinaryLabelmapInternalRepresentation(segment_id), []
        if image and not image.IsEmpty():
            array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions(), order="F")
            voxels, placement = np.argwhere(array == segment.GetLabelValue()), vtk.vtkMatrix4x4()
            image.GetImageToWorldMatrix(placement)
            points = transform_points(
                slicer.util.arrayFromVTKMatrix(placement), voxels + image.GetExtent()[::2]
            )
            moments = [len(points), *(points.sum(axis=0).round(1) + 0.0).tolist()] if len(points) else []
        parts.append((segment.GetName(), moments))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _is_segmentation(node: Node, image: Node) -> bool:
    check_one_patient([node, image])
    return node.IsA(SEGMENTATION)


def _merged(node: Node, image: Node, labels: Mapping[str, int]) -> Volume:
    ids, values = vtk.vtkStringArray(), vtk.vtkIntArray()
    for segment_id, label in labels.items():
        ids.InsertNextValue(segment_id)
        values.InsertNextValue(label)
    node.CreateBinaryLabelmapRepresentation()
    image, merged = unwarped(image), slicer.vtkOrientedImageData()
    slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
        node, image, ids, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY, merged, values
    )
    shape = image.GetImageData().GetDimensions()
    array = np.zeros(shape, np.min_scalar_type(max(labels.values())), order="F")
    if not merged.IsEmpty():
        array[:] = vtk_to_numpy(merged.GetPointData().GetScalars()).reshape(shape, order="F")
    return Volume(array, world_affine(image))


def _segments(node: Node) -> dict[str, Node]:
    return {key: node.GetSegmentation().GetSegment(key) for key in node.GetSegmentation().GetSegmentIDs()}


def _visible_segments(node: Node) -> dict[str, str]:
    display, segments = node.GetDisplayNode(), _segments(node).items()
    names = {key: one.GetName() for key, one in segments if not display or display.GetSegmentVisibility(key)}
    if not names:
        raise InputError("has no visible segment", about=node.GetName())
    return names


def _part_of(segment_id: str, name: str) -> str | int:
    """A segment that names no part has the number that it had in its file, or else is the whole tumor."""
    # Slicer gives these IDs to the labels of a file. Segments that the user adds get unique IDs instead.
    from_file = re.fullmatch(r"(?:Segment|Label)_([1-9]\d*)", segment_id)
    return tumor_part(name) or (int(from_file[1]) if from_file else "whole")
