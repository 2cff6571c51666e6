"""Between a node's own coordinates and the world's."""

from dataclasses import dataclass

import numpy as np
import slicer
import vtk

from brainrl.imaging.geometry import Box, Volume, transform_points
from brainrl.scene.nodes import Node


def is_warped(node: Node) -> bool:
    parent = node.GetParentTransformNode()
    return parent is not None and not parent.IsTransformToWorldLinear()


def warp_to_world(node: Node) -> vtk.vtkGeneralTransform:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, transform)
    return transform


def matrix_to_world(node: Node) -> np.ndarray:
    """For a node that is not warped."""
    matrix = vtk.vtkMatrix4x4()
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(node.GetParentTransformNode(), None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def point_to_world(node: Node, point_mm: np.ndarray) -> np.ndarray:
    return np.array(warp_to_world(node).TransformDoublePoint(*point_mm))


def box_to_world(node: Node, box: Box) -> Box:
    """Under a warp, the box moves as its center's neighborhood does."""
    transform = warp_to_world(node)
    center = box.center_ras_mm.tolist()
    axes = [transform.TransformVectorAtPoint(center, axis.tolist()) for axis in box.axes_ras]
    return _stretched(box, np.array(transform.TransformDoublePoint(center)), np.array(axes))


def _stretched(box: Box, center_ras_mm: np.ndarray, axes: np.ndarray) -> Box:
    lengths = np.linalg.norm(axes, axis=1)
    return Box(center_ras_mm, box.size_mm * lengths, axes / lengths[:, None])


@dataclass(frozen=True, eq=False)
class ResultFrame:
    """Where results go: under the image's parent transform, so that they move with the image.

    Take it when the image is read. The transform may change while the job runs.
    """

    parent: Node | None
    from_world: np.ndarray

    @classmethod
    def of(cls, node: Node) -> "ResultFrame":
        if is_warped(node):  # A box cannot bend with the image, so results stay in the world.
            return cls(None, np.eye(4))
        return cls(node.GetParentTransformNode(), np.linalg.inv(matrix_to_world(node)))

    def adopt(self, node: Node) -> Node:
        node.SetAndObserveTransformNodeID(self.parent.GetID() if self.parent else None)
        return node

    def point(self, point_ras_mm: np.ndarray) -> np.ndarray:
        return transform_points(self.from_world, point_ras_mm)

    def box(self, box: Box) -> Box:
        return _stretched(box, self.point(box.center_ras_mm), box.axes_ras @ self.from_world[:3, :3].T)

    def volume(self, volume: Volume) -> Volume:
        return Volume(volume.array, self.from_world @ volume.affine)
