"""Volume nodes, and the style of a Grad-CAM overlay."""

import numpy as np
import slicer
import vtk

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, as_slices, mask_bounds, translation
from brainrl.scene.frames import is_warped, matrix_to_world, warp_to_world
from brainrl.scene.nodes import Folder, Node

CLEAR_BELOW = 0.2
"""Weaker Grad-CAM is not drawn, or it would tint the whole box."""


def read_volume(node: Node) -> Volume:
    """A copy of the image, where the views show it."""
    image = node.GetImageData() if node.IsA("vtkMRMLVolumeNode") else None
    if image is None or image.GetNumberOfPoints() == 0:
        raise InputError("holds no image", about=node.GetName())
    if node.IsA("vtkMRMLTensorVolumeNode") or image.GetNumberOfScalarComponents() != 1:
        raise InputError(
            "a color (RGB) or vector image, where one value per voxel is needed", about=node.GetName()
        )
    node = unwarped(node)
    return Volume(slicer.util.arrayFromVolume(node).copy().T, world_affine(node))


def world_affine(node: Node) -> np.ndarray:
    """For a node that is not warped."""
    ijk_to_ras = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(ijk_to_ras)
    first_voxel = translation(node.GetImageData().GetExtent()[::2])
    return matrix_to_world(node) @ slicer.util.arrayFromVTKMatrix(ijk_to_ras) @ first_voxel


def unwarped(node: Node) -> Node:
    """The node or, if its transform is not linear, a copy outside the scene, resampled into the world."""
    if not is_warped(node):
        return node
    copy = node.NewInstance()
    copy.CopyContent(node)
    copy.ApplyTransform(warp_to_world(node))
    return copy


def write_volume(node: Node, volume: Volume) -> Node:
    """`volume` is in the node's own coordinates."""
    array = volume.array
    if array.dtype.kind == "b" or array.dtype.itemsize == 8 or not array.dtype.isnative:
        array = array.astype(np.float32)  # Slicer draws none of these.
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.affine))
    slicer.util.updateVolumeFromArray(node, array.T)
    return node


def add_volume(folder: Folder, name: str, volume: Volume) -> Node:
    node = write_volume(folder.add("vtkMRMLScalarVolumeNode", name), volume)
    node.CreateDefaultDisplayNodes()
    return node


def without_margins(volume: Volume) -> Volume:
    """The part that is not zero, and one voxel around it."""
    filled = volume.array != 0
    bounds = mask_bounds(filled) if filled.any() else np.zeros((2, 3), int)
    bounds = np.clip(bounds + np.array([[-1], [1]]), 0, volume.array.shape)
    return Volume(volume.array[as_slices(bounds)], volume.grid.crop(bounds).affine)


def set_window(node: Node, low: float, high: float) -> Node:
    """Returns the display node."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(low, high)
    return display


def style_heat_map(node: Node) -> Node:
    display = set_window(node, CLEAR_BELOW, 1.0)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetThreshold(CLEAR_BELOW, 2.0)
    display.ApplyThresholdOn()
    return node
