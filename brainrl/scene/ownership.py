"""Which nodes BrainRL made for which study, and what follows for the views and the selectors."""

import functools
from collections.abc import Iterator

from brainrl.scene.nodes import (
    Folder,
    Node,
    Scene,
    has_record,
    nodes_of_class,
    references,
)
from brainrl.scene.studies import DERIVED, VolumeNodes, is_of_other_study, remembered_volumes

_OWNER_RECORDS = ("Run", "Outline", "Estimate", DERIVED)
_INTERNAL_ROLES = ("Gradcam", "Box", "Crop", "Image", "Prepared")
_OWNED_ROLES = ("Finding", "Path", "Replay", "Mask", "Brain", *_INTERNAL_ROLES)
_CONFINED, _SUSPENDED = "BrainRL.Confined", "BrainRL.OverlaySuspended"
# An empty list of views means all of them, so this stands for none.
_NO_VIEW = "vtkMRMLSelectionNodeSingleton"


def owned_nodes(scene: Scene) -> dict[Node, VolumeNodes]:
    """Each result's nodes, with the images that it was made from."""
    storable = nodes_of_class(scene, "vtkMRMLStorableNode")
    owners: dict[Node, VolumeNodes] = {
        node: remembered_volumes(node)
        for node in storable
        if any(has_record(node, one) for one in _OWNER_RECORDS)
    }
    # By folder too, since the user may delete the node that leads to the others.
    folders = {Folder.holding(node): volumes for node, volumes in owners.items()}
    owned = {node: volumes for folder, volumes in folders.items() if folder.is_ours for node in folder.nodes}
    return owned | {part: volumes for node, volumes in owners.items() for part in _with_parts(node)} | owners


def _with_parts(node: Node) -> Iterator[Node]:
    yield node
    for role in _OWNED_ROLES:
        for part in references(node, f"BrainRL.{role}"):
            yield from _with_parts(part)


def internal_nodes(scene: Scene) -> set[Node]:
    """Those that are for display only, and never an input.

    They are not hidden from editors, because Slicer's Save dialog would leave them out.
    """
    internal = set()
    for node in owned_nodes(scene):
        is_replay = node.IsA("vtkMRMLSequenceBrowserNode")
        for role in (*_INTERNAL_ROLES, "Mask") if is_replay else _INTERNAL_ROLES:
            internal.update(references(node, f"BrainRL.{role}"))
    return internal


def foreign_nodes(scene: Scene, volumes: VolumeNodes) -> set[Node]:
    """The boxes and masks that were made for another study than that of `volumes`."""

    @functools.cache
    def is_foreign(images: tuple[Node, ...]) -> bool:
        return bool(images and volumes) and all(is_of_other_study(image, volumes) for image in images)

    drawn = {node: one for node, one in owned_nodes(scene).items() if not node.IsA("vtkMRMLVolumeNode")}
    return {node for node, images in drawn.items() if is_foreign(tuple(images.values()))}


def confine_to_own_images(scene: Scene) -> None:
    """Take every result out of the slice views that show another study, and out of 3D if all of them do."""
    owned = owned_nodes(scene)
    slices = {
        view: scene.GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceCompositeNode")
        for view in nodes_of_class(scene, "vtkMRMLSliceNode")
    }
    slices = {view: layers for view, layers in slices.items() if layers}
    fitting: dict[tuple[Node, ...], list[Node]] = {}
    for node, volumes in owned.items():
        if (study := tuple(volumes.values())) not in fitting:
            fitting[study] = [view for view in slices if not shows_other_study(slices[view], volumes)]
        if node.IsA("vtkMRMLVolumeNode"):
            for view, layers in slices.items():
                _suspend_overlay(layers, node, view not in fitting[study])
        elif node.IsA("vtkMRMLDisplayableNode") and node.GetDisplayNode():
            _confine(node.GetDisplayNode(), fitting[study] if len(fitting[study]) < len(slices) else None)


def shows_other_study(layers: Node, volumes: VolumeNodes) -> bool:
    """`layers` is a slice view's composite node."""
    image = layers.GetScene().GetNodeByID(layers.GetBackgroundVolumeID() or "")
    return image is not None and is_of_other_study(image, volumes)


def _confine(display: Node, slices: list[Node] | None) -> None:
    """None lifts our limit, and leaves one that the user set."""
    if slices is None and not display.GetAttribute(_CONFINED):
        return
    views = [*slices, *nodes_of_class(display.GetScene(), "vtkMRMLViewNode")] if slices else []
    wanted = [] if slices is None else [view.GetID() for view in views] or [_NO_VIEW]
    if list(display.GetViewNodeIDs()) != wanted:
        display.SetViewNodeIDs(wanted)
    display.SetAttribute(_CONFINED, None if slices is None else "true")


def _suspend_overlay(layers: Node, overlay: Node, suspend: bool) -> None:
    if suspend and layers.GetForegroundVolumeID() == overlay.GetID() and overlay in _overlays(layers):
        layers.SetForegroundVolumeID(None)
        layers.SetAttribute(_SUSPENDED, "true")
    elif not suspend and layers.GetAttribute(_SUSPENDED) and overlay in _overlays(layers):
        layers.SetForegroundVolumeID(layers.GetForegroundVolumeID() or overlay.GetID())
        layers.RemoveAttribute(_SUSPENDED)


def _overlays(layers: Node) -> list[Node]:
    return references(layers, "BrainRL.Overlay")
