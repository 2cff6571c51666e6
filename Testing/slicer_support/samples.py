"""Small results made by hand, for tests of the scene alone."""

import numpy as np
import slicer
import vtk
from scipy.spatial.transform import Rotation

from brainrl.imaging.geometry import Box, Grid, Volume, as_slices, translation
from brainrl.results import Finding, Localization, Step
from brainrl.scene.nodes import Folder
from brainrl.scene.volumes import add_volume, write_volume
from brainrl.segment.results import Lesion, RefinementStep, Segmentation

SHAPE = (40, 48, 36)
LESION = np.array([(8, 10, 12), (16, 22, 18)])
ACTIONS = ["stop", "trim left", "zoom in"]


def affine_of(degrees=(0, 0, 0), scale=(1, 1, 1), offset=(0, 0, 0)):
    affine = translation(offset)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale
    return affine


def lesion_image(affine):
    array = np.full(SHAPE, 100, np.int16)
    array[as_slices(LESION)] = 900
    return Volume(array, affine)


def add_image(name, volume):
    return add_volume(Folder.top(slicer.mrmlScene), name, volume)


def add_study(volumes, patient="P1"):
    return {name: add_image(f"{patient}_{name}", volume) for name, volume in volumes.items()}


def add_labels(labels):
    node = write_volume(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "my labels"), labels)
    node.CreateDefaultDisplayNodes()
    return node


def put_under(node, matrix):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def put_under_warp(node, shift_mm, only_at=None):
    """A transform that Slicer takes as non-linear. With `only_at`, the shift fades away from there."""
    corners = Box.aligned((0, 0, 0), (400, 400, 400)).corners_ras_mm
    spline, points = vtk.vtkThinPlateSplineTransform(), [vtk.vtkPoints(), vtk.vtkPoints()]
    for corner in corners:
        points[0].InsertNextPoint(corner)
        points[1].InsertNextPoint(corner + shift_mm * (only_at is None))
    if only_at is not None:
        points[0].InsertNextPoint(only_at)
        points[1].InsertNextPoint(only_at + shift_mm)
    spline.SetBasisToR()
    spline.SetSourceLandmarks(points[0])
    spline.SetTargetLandmarks(points[1])
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(spline)
    node.SetAndObserveTransformNodeID(transform.GetID())


def add_roi(box, name="ROI"):
    roi = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", name)
    roi.SetCenter(*box.center_ras_mm)
    roi.SetSize(*box.size_mm)
    return roi


def finding_on(grid, bounds, confidence=0.9, margins=(6, 3, 0)):
    steps = []
    for number, margin in enumerate(margins):
        seen = bounds + np.array([[-margin], [0]])
        window = grid.crop(seen)
        gradcam = Volume(np.full(window.shape, 1 - number / 10, np.float32), window.affine)
        q_values = np.array([number, 0.5, 0.25], np.float32)
        steps.append(Step(grid.box(seen), ACTIONS[q_values.argmax()], q_values, gradcam))
    return Finding("lesion", confidence, steps, ACTIONS)


def _common(grid: Grid, findings):
    gradcam = np.zeros(grid.shape, np.float32)
    gradcam[as_slices(LESION)] = bool(findings)
    midline = grid.box(grid.bounds).center_ras_mm
    return findings, Volume(gradcam, grid.affine), midline, "t1ce", {"t1ce": "in memory"}, {}


def localization_on(grid):
    weak = finding_on(grid, np.array([(28, 30, 20), (33, 35, 25)]), 0.2, margins=(0,))
    return Localization(*_common(grid, [finding_on(grid, LESION), weak]), warnings=['a "note"; 100% <b>'])


def segmentation_on(grid):
    labels = np.zeros(grid.shape, np.uint8)
    labels[as_slices(LESION)] = 2
    rough = Volume(labels[as_slices(LESION)].copy(), grid.crop(LESION).affine)
    labels[10:14, 12:18, 14:16], labels[11:13, 14:16, 14:16] = 3, 1
    final = Volume(labels[as_slices(LESION)], rough.affine)
    volumes = {"whole": 0.576}
    return Segmentation(
        *_common(grid, []),
        labels=Volume(labels, grid.affine),
        segments={1: "necrosis", 2: "edema", 3: "enhancing"},
        volumes_ml=volumes,
        lesions=[Lesion(grid.box(LESION), volumes)],
        steps=[RefinementStep("start", rough, 0, volumes), RefinementStep("step 1", final, 48, volumes)],
    )


def world_bounds(node):
    """By Slicer's own reckoning, which shares no code with ours."""
    bounds = np.zeros(6)
    node.GetRASBounds(bounds)
    return bounds.reshape(3, 2).T


def bounds_around(box):
    return np.array([box.corners_ras_mm.min(axis=0), box.corners_ras_mm.max(axis=0)])


def file_as_dicom(node, patient="MRN1", study="visit 1", modality="MR"):
    """Put a node where Slicer's DICOM loader does."""
    hierarchy, names = slicer.mrmlScene.GetSubjectHierarchyNode(), slicer.vtkMRMLSubjectHierarchyConstants
    item = hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)
    hierarchy.SetItemUID(item, names.GetDICOMUIDName(), node.GetID())
    hierarchy.SetItemAttribute(item, names.GetDICOMSeriesModalityAttributeName(), modality)
    slicer.vtkSlicerSubjectHierarchyModuleLogic.InsertDicomSeriesInHierarchy(
        hierarchy, patient, f"{patient} {study}", node.GetID()
    )
    return node


def load_series(files, name, **filing):
    """Read DICOM files with Slicer's own reader, and list them in the stand-in for its database."""
    names = vtk.vtkStringArray()
    for path in files:
        names.InsertNextValue(str(path))
    node = slicer.modules.volumes.logic().AddArchetypeScalarVolume(str(files[0]), name, 0, names)
    node.SetAttribute("DICOM.instanceUIDs", f"{node.GetID()} others")
    slicer.dicomDatabase.files[node.GetID()] = str(files[0])
    return file_as_dicom(node, **filing)


def add_segments(image, masks):
    """A segmentation as a user paints it, from each segment's name and array."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "my segments")
    node.SetReferenceImageGeometryParameterFromVolumeNode(image)
    node.CreateDefaultDisplayNodes()
    for number, (name, mask) in enumerate(masks.items()):
        node.GetSegmentation().AddEmptySegment(f"painted {number}", name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(np.uint8(mask.T), node, f"painted {number}", image)
    return node
