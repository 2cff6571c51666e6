"""Nodes, the records that BrainRL keeps on them, and the folders that group them."""

import itertools
import json
from dataclasses import dataclass
from typing import Any

import vtk

from brainrl.errors import InputError

Node = Any
Scene = Any

RECORD_FORMAT = 2
"""Format 1 knew tumors only: its runs and outlines have no `target`."""


def write_record(node: Node, kind: str, content: dict[str, Any]) -> None:
    """Keep JSON in the node's attribute `BrainRL.<kind>`, which is saved with the scene."""
    node.SetAttribute(f"BrainRL.{kind}", json.dumps({**content, "format": RECORD_FORMAT}))


def has_record(node: Node, kind: str) -> bool:
    return bool(node.GetAttribute(f"BrainRL.{kind}"))


def read_record(node: Node, kind: str) -> dict[str, Any]:
    """The record, or an empty one."""
    record = json.loads(node.GetAttribute(f"BrainRL.{kind}") or "{}")
    if record.pop("format", RECORD_FORMAT) > RECORD_FORMAT:
        raise InputError(f"{node.GetName()}: saved by a newer BrainRL; update the extension to work with it")
    return record


def nodes_of_class(scene: Scene, class_name: str) -> list[Node]:
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]


def references(node: Node, role: str) -> list[Node]:
    """The referenced nodes that are still in the scene."""
    found = (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))
    return [one for one in found if one is not None]


def set_references(node: Node, role: str, targets: list[Node]) -> None:
    modifying = node.StartModify()
    node.RemoveNodeReferenceIDs(role)
    for target in targets:
        node.AddNodeReferenceID(role, target.GetID())
    node.EndModify(modifying)


def in_scene(node: Node) -> bool:
    scene = node.GetScene()
    return scene is not None and bool(scene.IsNodePresent(node))


@dataclass(frozen=True)
class Folder:
    """A folder of the subject hierarchy."""

    scene: Scene
    item: int

    @classmethod
    def top(cls, scene: Scene) -> "Folder":
        return cls(scene, scene.GetSubjectHierarchyNode().GetSceneItemID())

    @classmethod
    def holding(cls, node: Node) -> "Folder":
        """The folder that `node` is in, or the top of the hierarchy."""
        hierarchy = node.GetScene().GetSubjectHierarchyNode()
        item = hierarchy.GetItemByDataNode(node)
        return cls(node.GetScene(), hierarchy.GetItemParent(item)) if item else cls.top(node.GetScene())

    @property
    def hierarchy(self) -> Node:
        return self.scene.GetSubjectHierarchyNode()

    @property
    def name(self) -> str:
        return self.hierarchy.GetItemName(self.item)

    @property
    def is_ours(self) -> bool:
        return bool(self.hierarchy.GetItemAttribute(self.item, "BrainRL.Folder"))

    @property
    def entries(self) -> list[int]:
        """The items directly in it."""
        return self._children(False)

    def _children(self, nested: bool) -> list[int]:
        children = vtk.vtkIdList()
        self.hierarchy.GetItemChildren(self.item, children, nested)
        return [children.GetId(n) for n in range(children.GetNumberOfIds())]

    def add_folder(self, name: str, expanded: bool = True) -> "Folder":
        """`name` gets a number if it is taken."""
        item = self.hierarchy.CreateFolderItem(self.item, self._free_name(name))
        self.hierarchy.SetItemExpanded(item, expanded)
        self.hierarchy.SetItemAttribute(item, "BrainRL.Folder", "true")
        return Folder(self.scene, item)

    def add(self, class_name: str, name: str) -> Node:
        node = self.scene.AddNewNodeByClass(class_name, name)
        self.hierarchy.CreateItem(self.item, node)
        return node

    def referenced(self, owner: Node, role: str, class_name: str, name: str) -> Node:
        """The node that `owner` references in this role. It is added here if there is none."""
        node = owner.GetNodeReference(role) or self.add(class_name, name)
        owner.SetNodeReferenceID(role, node.GetID())
        return node

    def _free_name(self, name: str) -> str:
        numbered = (f"{name} {number}" for number in itertools.count(2))
        names = itertools.chain([name], numbered)
        return next(one for one in names if not self.hierarchy.GetItemChildWithName(self.item, one))

    def remove(self) -> None:
        """With everything in it."""
        items = [self.item, *self._children(True)]
        nodes = list(filter(None, map(self.hierarchy.GetItemDataNode, items)))
        # One by one: the hierarchy's own recursive removal never ends outside the application.
        for item in reversed(items):
            self.hierarchy.RemoveItem(item, False, False)
        # Browsers first: they would put back a proxy node that went missing.
        for node in sorted(nodes, key=lambda node: not node.IsA("vtkMRMLSequenceBrowserNode")):
            if in_scene(node):
                self.scene.RemoveNode(node)


def remove_with_folder(node: Node) -> None:
    """Remove `node`, and the folder that BrainRL made for it, unless the user has moved it out of there."""
    folder = Folder.holding(node)
    if folder.is_ours:
        folder.remove()
    else:
        folder.scene.RemoveNode(node)
