"""Which nodes BrainRL made for which study, and what follows for views, selectors and opened scenes."""

import functools
from collections.abc import Iterator

from brainrl.scene import markups
from brainrl.scene.nodes import (
    ROI,
    SEGMENTATION,
    Folder,
    Node,
    Scene,
    file_stem,
    free_name,
    has_record,
    nodes_of_class,
    references,
)
from brainrl.scene.replay import provide_units
from brainrl.scene.studies import DERIVED, VolumeNodes, is_of_other_study, remembered_volumes
from brainrl.scene.views import slice_views

_OWNER_RECORDS = ("Run", "Outline", "Estimate", DERIVED)
_INTERNAL_ROLES = ("Gradcam", "Box", "Crop", "Image", "Prepared")
_OWNED_ROLES = ("Finding", "Path", "Replay", "Mask", "Brain", *_INTERNAL_ROLES)
_CONFINED, _SUSPENDED = "BrainRL.Confined", "BrainRL.OverlaySuspended"
# An empty list of views means all of them, so this stands for none.
_NO_VIEW = "vtkMRMLSelectionNodeSingleton"


def owned_nodes(scene: Scene) -> dict[Node, VolumeNodes]:
    """Each result's nodes, with the images that it was made from."""
    storable = nodes_of_class(scene, "vtkMRMLStorableNode")
    marked = (node for node in storable if any(has_record(node, kind) for kind in _OWNER_RECORDS))
    owners: dict[Node, VolumeNodes] = {node: remembered_volumes(node) for node in marked}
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
    owned, slices = owned_nodes(scene), dict(slice_views(scene).values())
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
    if overlay not in references(layers, "BrainRL.Overlay"):
        return
    if suspend and layers.GetForegroundVolumeID() == overlay.GetID():
        layers.SetForegroundVolumeID(None)
        layers.SetAttribute(_SUSPENDED, "true")
    elif not suspend and layers.GetAttribute(_SUSPENDED):
        layers.SetForegroundVolumeID(layers.GetForegroundVolumeID() or overlay.GetID())
        layers.RemoveAttribute(_SUSPENDED)


def adopt_imported(scene: Scene) -> None:
    """Ready the results in a scene that was just opened, or added to another one."""
    owned = owned_nodes(scene)
    images = {image for volumes in owned.values() for image in volumes.values()}
    storable = nodes_of_class(scene, "vtkMRMLStorableNode")
    ours = {node for node in storable if node in owned or node in images or Folder.holding(node).is_ours}
    _rename_clashes(storable, ours)
    for node in ours:
        if node.IsA("vtkMRMLSequenceNode") and node.GetDataNodeClassName() == ROI:
            provide_units(node)
        # Scenes of formats 1 and 2 may have boxes that the 3D view does not draw.
        display = node.IsA(ROI) and node.GetDisplayNode()
        if display and not display.GetFillVisibility():
            markups.clear_fill(display)


def _rename_clashes(storable: list[Node], ours: set[Node]) -> None:
    """Or Slicer would save one over the other. Scenes of format 2 do not mark the masks painted for us."""
    taken, seen = {file_stem(node.GetName()) for node in storable}, set()
    for node in sorted(storable, key=lambda node: node in ours):
        if (node in ours or node.IsA(SEGMENTATION)) and file_stem(node.GetName()) in seen:
            node.SetName(free_name(node.GetName(), taken))
            taken.add(file_stem(node.GetName()))
        seen.add(file_stem(node.GetName()))
