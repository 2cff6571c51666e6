"""What the slice views and the 3D view show."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer

from brainrl.imaging.geometry import Grid, nearest_rotation
from brainrl.scene.nodes import Node, Scene, id_of, nodes_of_class
from brainrl.scene.volumes import unwarped, world_affine

LAYERS = "vtkMRMLSliceCompositeNode"
OVERLAY_OPACITY = 0.3
_3D_MARGIN = 1.35
_CORONAL_VIEW = "Green"
_PRESET = "BrainRL"
_CORONAL = ((-1, 0, 0), (0, 0, 1), (0, 1, 0))
_TURNED = "BrainRL.Turned"


def slice_views(scene: Scene) -> dict[str, Any]:
    """Each view's slice node and its layers, by its name."""
    return {
        view.GetLayoutName(): (view, layers)
        for view in nodes_of_class(scene, "vtkMRMLSliceNode")
        if (layers := scene.GetSingletonNode(view.GetLayoutName(), LAYERS))
    }


def center_views(scene: Scene, point_ras_mm: np.ndarray, pan: bool = True) -> None:
    """Bring the point into every slice. Without `pan`, slices only move along their normals."""
    views = slicer.vtkMRMLSliceNode
    views.JumpAllSlices(scene, *point_ras_mm, views.CenteredJumpSlice if pan else views.OffsetJumpSlice)


def center_3d(node: Node) -> None:
    """Turn each 3D view's camera on the whole of `node`, from the direction that it has."""
    bounds = np.zeros(6)
    node.GetRASBounds(bounds)
    ranges = bounds.reshape(3, 2)
    center, radius_mm = ranges.mean(axis=1), max(np.ptp(ranges, axis=1).max() / 2, 90)
    for view in nodes_of_class(node.GetScene(), "vtkMRMLViewNode"):
        view.InvokeEvent(view.ResetFocalPointRequestedEvent)  # Moves the view's own frame and letters.
        view.SetBoxVisible(False)  # It would pass for a finding's box.
    for camera in nodes_of_class(node.GetScene(), "vtkMRMLCameraNode"):
        backward = -np.array(camera.GetCamera().GetDirectionOfProjection())
        distance_mm = _3D_MARGIN * radius_mm / np.tan(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(*center)
        camera.SetPosition(*(center + distance_mm * backward))
        camera.SetParallelScale(_3D_MARGIN * radius_mm)
        camera.ResetClippingRange()


def show_image(image: Node, others: Iterable[Node] = ()) -> None:
    """Put `image` in every slice view that shows neither it nor one of `others`."""
    fitting = [node.GetID() for node in (image, *others)]
    for layers in nodes_of_class(image.GetScene(), LAYERS):
        if layers.GetBackgroundVolumeID() not in fitting:
            layers.SetBackgroundVolumeID(image.GetID())
    view, layers = slice_views(image.GetScene()).get(_CORONAL_VIEW, (None, None))
    # Closing a scene clears the attribute, but keeps the orientation.
    is_turned = view and (view.GetAttribute(_TURNED) or view.GetOrientation() == _PRESET)
    if is_turned and view.GetAttribute(_TURNED) != layers.GetBackgroundVolumeID():
        view.RemoveAttribute(_TURNED)
        view.SetOrientationToDefault()
        if view.HasSliceOrientationPreset(_PRESET):
            view.RemoveSliceOrientationPreset(_PRESET)


def show_slice(image: Node) -> None:
    """Turn the coronal view to a coronal slice, however it is tilted, and show it there whole."""
    view, layers = slice_views(image.GetScene()).get(_CORONAL_VIEW, (None, None))
    if view is None:
        return
    placed = unwarped(image)
    grid = Grid(placed.GetImageData().GetDimensions(), world_affine(placed))
    box = grid.box(grid.bounds)
    right, _, up = (int(np.abs(box.axes_ras[:, axis]).argmax()) for axis in range(3))
    # As in Slicer's own coronal view, the patient's left is on the right of the screen.
    across, upward = (box.axes_ras[n] * np.sign(box.axes_ras[n, axis]) for n, axis in ((right, 0), (up, 2)))
    turn = nearest_rotation(np.column_stack([-across, upward, np.cross(-across, upward)]))
    layers.SetBackgroundVolumeID(image.GetID())
    view.SetAttribute(_TURNED, image.GetID())
    # As a named orientation: Slicer logs an error when it opens a scene whose view has none.
    if view.HasSliceOrientationPreset(_PRESET):
        view.RemoveSliceOrientationPreset(_PRESET)
    if is_tilted := not np.allclose(turn, _CORONAL, atol=2e-3):
        view.AddSliceOrientationPreset(_PRESET, slicer.util.vtkMatrixFromArray(turn))
    view.SetOrientation(_PRESET if is_tilted else "Coronal")
    view.JumpSliceByCentering(*box.center_ras_mm)


def is_shown(volume: Node | None) -> bool:
    return volume is not None and any(
        volume.GetID() in (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID())
        for layers in nodes_of_class(volume.GetScene(), LAYERS)
    )


def show_study(reference: Node, others: Iterable[Node] = ()) -> None:
    """Like `show_image`. A study of one slice also gets the coronal view turned to it."""
    show_image(reference, others)
    if reference.GetImageData() and min(reference.GetImageData().GetDimensions()) == 1:
        show_slice(reference)


def show_overlay(scene: Scene, overlay: Node | None) -> None:
    """None takes BrainRL's overlay away, and leaves a foreground that the user chose."""
    for layers in nodes_of_class(scene, LAYERS):
        ours = layers.GetNodeReferenceID("BrainRL.Overlay")
        shown = ours is not None and layers.GetForegroundVolumeID() == ours
        if overlay or shown:
            layers.SetForegroundVolumeID(id_of(overlay))
        if overlay and not (shown and layers.GetForegroundOpacity()):
            layers.SetForegroundOpacity(OVERLAY_OPACITY)
        layers.SetNodeReferenceID("BrainRL.Overlay", id_of(overlay))


def set_visible(node: Node | None, visible: bool) -> None:
    """`node` may have been deleted by the user."""
    if node is not None:
        node.SetDisplayVisibility(visible)
