"""What the slice views show."""

import numpy as np
import slicer

from brainrl.scene.nodes import Node, Scene, nodes_of_class

OVERLAY_OPACITY = 0.3


def center_views(scene: Scene, point_ras_mm: np.ndarray, pan: bool = True) -> None:
    """Bring the point into every slice. Without `pan`, slices only move along their normals."""
    views = slicer.vtkMRMLSliceNode
    views.JumpAllSlices(scene, *point_ras_mm, views.CenteredJumpSlice if pan else views.OffsetJumpSlice)


def show_image(image: Node, others: list[Node]) -> None:
    """Put `image` in every slice view that shows neither it nor one of `others`."""
    fitting = [node.GetID() for node in (image, *others)]
    for layers in nodes_of_class(image.GetScene(), "vtkMRMLSliceCompositeNode"):
        if layers.GetBackgroundVolumeID() not in fitting:
            layers.SetBackgroundVolumeID(image.GetID())


def show_overlay(scene: Scene, overlay: Node | None) -> None:
    """None takes BrainRL's overlay away, and leaves a foreground that the user chose."""
    for layers in nodes_of_class(scene, "vtkMRMLSliceCompositeNode"):
        ours = layers.GetNodeReferenceID("BrainRL.Overlay")
        shown = ours is not None and layers.GetForegroundVolumeID() == ours
        if overlay or shown:
            layers.SetForegroundVolumeID(overlay.GetID() if overlay else None)
        if overlay and not (shown and layers.GetForegroundOpacity()):
            layers.SetForegroundOpacity(OVERLAY_OPACITY)
        layers.SetNodeReferenceID("BrainRL.Overlay", overlay.GetID() if overlay else None)


def set_visible(node: Node | None, visible: bool) -> None:
    """`node` may have been deleted by the user."""
    if node is not None:
        node.SetDisplayVisibility(visible)
