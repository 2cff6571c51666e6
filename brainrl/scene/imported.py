"""Readies the results in a scene that was just opened, or added to another one."""

from brainrl.scene import markups
from brainrl.scene.nodes import Folder, Node, Scene, file_stem, free_name, nodes_of_class
from brainrl.scene.ownership import owned_nodes
from brainrl.scene.replay import provide_units


def adopt_imported(scene: Scene) -> None:
    owned = owned_nodes(scene)
    images = {image for volumes in owned.values() for image in volumes.values()}
    storable = nodes_of_class(scene, "vtkMRMLStorableNode")
    ours = {node for node in storable if node in owned or node in images or Folder.holding(node).is_ours}
    _rename_clashes(storable, ours)
    for node in ours:
        if node.IsA("vtkMRMLSequenceNode") and node.GetDataNodeClassName() == "vtkMRMLMarkupsROINode":
            provide_units(node)
        # Scenes of formats 1 and 2 may have boxes that the 3D view does not draw.
        display = node.IsA("vtkMRMLMarkupsROINode") and node.GetDisplayNode()
        if display and not display.GetFillVisibility():
            markups.clear_fill(display)


def _rename_clashes(storable: list[Node], ours: set[Node]) -> None:
    """Or Slicer would save one over the other. Scenes of format 2 do not mark the masks painted for us."""
    taken, seen = {file_stem(node.GetName()) for node in storable}, set()
    for node in sorted(storable, key=lambda node: node in ours):
        if (node in ours or node.IsA("vtkMRMLSegmentationNode")) and file_stem(node.GetName()) in seen:
            node.SetName(free_name(node.GetName(), taken))
            taken.add(file_stem(node.GetName()))
        seen.add(file_stem(node.GetName()))
