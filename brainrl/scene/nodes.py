"""Nodes, the records that BrainRL keeps on them, and the folders that group them."""

import itertools
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import slicer
import vtk

from brainrl.errors import InputError

Node = Any
Scene = Any

TABLE, ROI, SEGMENTATION = "vtkMRMLTableNode", "vtkMRMLMarkupsROINode", "vtkMRMLSegmentationNode"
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
        raise InputError(
            "saved by a newer BrainRL; update the extension to work with it", about=node.GetName()
        )
    return record


def nodes_of_class(scene: Scene, class_name: str) -> list[Node]:
    found = scene.GetNodesByClass(class_name)
    found.UnRegister(None)
    return list(found)


def file_stem(name: str | None) -> str:
    """What is sure to be left of a node's name in its file's name, on any file system."""
    return re.sub(r"[^a-z0-9 _.()-]", "", (name or "").lower())


def free_name(name: str, taken_stems: Collection[str]) -> str:
    names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    return next(one for one in names if file_stem(one) not in taken_stems)


def references(node: Node, role: str) -> list[Node]:
    """The referenced nodes that are still in the scene."""
    found = (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))
    return [one for one in found if one is not None]


def set_references(node: Node, role: str, others: list[Node]) -> None:
    with slicer.util.NodeModify(node):
        node.RemoveNodeReferenceIDs(role)
        for other in others:
            node.AddNodeReferenceID(role, other.GetID())


def id_of(node: Node | None) -> str | None:
    return node.GetID() if node else None


def in_scene(node: Node | None) -> bool:
    scene = node and node.GetScene()
    return scene is not None and bool(scene.IsNodePresent(node))


@dataclass(frozen=True)
class NodeGroup:
    """The nodes of one result. The main one, `node`, keeps the record `KIND` and references the others."""

    KIND: ClassVar[str]
    NODE_CLASS: ClassVar[str] = TABLE
    node: Node

    @classmethod
    def all(cls, scene: Scene) -> list[Self]:
        return [cls(node) for node in nodes_of_class(scene, cls.NODE_CLASS) if has_record(node, cls.KIND)]

    @property
    def record(self) -> dict[str, Any]:
        return read_record(self.node, self.KIND)

    def annotate(self, **entries: Any) -> None:
        write_record(self.node, self.KIND, self.record | entries)

    @property
    def folder(self) -> "Folder":
        return Folder.holding(self.node)


MAIN_NODE: Any = property(lambda group: group.node)


def recorded(key: str, convert: Callable[[Any], Any] = lambda value: value, default: Any = None) -> Any:
    """A group's property for an entry of its record."""
    return property(lambda group: convert(group.record.get(key, default)))


def linked(role: str) -> Any:
    """A group's property for the node referenced as `BrainRL.<role>`. The user may have deleted it."""
    return property(
        lambda group: group.node.GetNodeReference(f"BrainRL.{role}"),
        lambda group, node: group.node.SetNodeReferenceID(f"BrainRL.{role}", id_of(node)),
    )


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
    def entry_names(self) -> set[str]:
        """Of the items directly in it."""
        return set(map(self.hierarchy.GetItemName, self._children(False)))

    @property
    def nodes(self) -> list[Node]:
        """Those in it, at any depth."""
        return list(filter(None, map(self.hierarchy.GetItemDataNode, self._children(True))))

    def _children(self, nested: bool) -> list[int]:
        children = vtk.vtkIdList()
        self.hierarchy.GetItemChildren(self.item, children, nested)
        return [children.GetId(n) for n in range(children.GetNumberOfIds())]

    def add_result_folder(self, name: str) -> "Folder":
        """`name` gets a number if it is taken anywhere in the scene, so the nodes in it can go by it."""
        items = Folder.top(self.scene)._children(True)
        return self.add_folder(free_name(name, {file_stem(self.hierarchy.GetItemName(one)) for one in items}))

    def add_folder(self, name: str, expanded: bool = True) -> "Folder":
        item = self.hierarchy.CreateFolderItem(self.item, name)
        self.hierarchy.SetItemExpanded(item, expanded)
        self.hierarchy.SetItemAttribute(item, "BrainRL.Folder", "true")
        return Folder(self.scene, item)

    def add(self, class_name: str, name: str) -> Node:
        """Slicer saves a node to a file of its name, so one with data gets a name that no other has."""
        if issubclass(getattr(slicer, class_name), slicer.vtkMRMLStorableNode):
            others = nodes_of_class(self.scene, "vtkMRMLStorableNode")
            name = free_name(name, {file_stem(node.GetName()) for node in others})
        node = self.scene.AddNewNodeByClass(class_name, name)
        self.hierarchy.CreateItem(self.item, node)
        return node

    def referenced(self, owner: Node, role: str, class_name: str, name: str) -> Node:
        """The node that `owner` references in this role. It is added here if there is none."""
        node = owner.GetNodeReference(role) or self.add(class_name, name)
        owner.SetNodeReferenceID(role, node.GetID())
        return node

    def remove(self) -> None:
        """With everything in it."""
        items = [self.item, *self._children(True)]
        nodes = list(filter(None, [self.hierarchy.GetItemDataNode(self.item), *self.nodes]))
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
