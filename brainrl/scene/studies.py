"""The volume nodes of one study: guessed from their names, remembered on a node, and read for the engine."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES, reference_sequence, role_of
from brainrl.scene.frames import Frame
from brainrl.scene.nodes import Folder, Node, Scene, in_scene, nodes_of_class
from brainrl.scene.volumes import read_volume

VolumeNodes = Mapping[str, Node]


def guess_volumes(scene: Scene) -> dict[str, Node]:
    """The sequences of the study that was loaded last. Better none than one of another patient."""
    named = [
        (role, node)
        for node in nodes_of_class(scene, "vtkMRMLScalarVolumeNode")
        if node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
        if (role := role_of(node.GetName() or "")) in SEQUENCES
    ]
    return {role: node for role, node in named if _study_key(node) == _study_key(named[-1][1])}


def _study_key(node: Node) -> Hashable:
    folder = Folder.holding(node)
    if folder.hierarchy.GetItemLevel(folder.item) == "Study":
        return folder.item
    storage = node.GetStorageNode()
    file_folder = PurePath(storage.GetFileName()).parent if storage and storage.GetFileName() else None
    words = re.findall(r"[a-z0-9]+", node.GetName().lower())
    numbers = tuple(word for word in words if not word.isalpha() and not role_of(word) and word != "3d")
    return folder.item, file_folder, numbers


def remember_volumes(node: Node, volumes: VolumeNodes) -> None:
    if unknown := set(volumes) - set(SEQUENCES):
        raise InputError(f"{', '.join(sorted(unknown))}: not a sequence; use {', '.join(SEQUENCES)}")
    modifying = node.StartModify()
    for name in SEQUENCES:
        node.SetNodeReferenceID(f"BrainRL.{name}", volumes[name].GetID() if volumes.get(name) else None)
    node.EndModify(modifying)


def remembered_volumes(node: Node) -> dict[str, Node]:
    return {name: volume for name in SEQUENCES if (volume := node.GetNodeReference(f"BrainRL.{name}"))}


def reference_volume(volumes: VolumeNodes) -> Node | None:
    return volumes[reference_sequence(volumes)] if volumes else None


@dataclass(frozen=True, eq=False)
class StudyNodes:
    """A study's nodes and their frame, as they were when a job was asked for."""

    volumes: VolumeNodes
    frame: Frame

    @classmethod
    def of(cls, volumes: VolumeNodes) -> "StudyNodes":
        if not volumes:
            raise InputError(f"No image is chosen. Choose at least one of {', '.join(SEQUENCES)}.")
        if len(set(volumes.values())) < len(volumes):
            raise InputError("One image is chosen for two sequences. Set the other to None.")
        return cls(dict(volumes), Frame.of(reference_volume(volumes)))

    @property
    def reference_name(self) -> str:
        return reference_sequence(self.volumes)

    @property
    def reference(self) -> Node:
        return self.volumes[self.reference_name]

    def read(self) -> dict[str, Volume]:
        return {name: read_volume(node) for name, node in self.volumes.items()}

    def check_present(self) -> None:
        if not all(map(in_scene, filter(None, [*self.volumes.values(), self.frame.parent]))):
            raise InputError(
                "An image or its transform was deleted during the job, so the result has no place."
            )

    def add_folder(self, name: str) -> Folder:
        """A new folder for results, beside the images."""
        self.check_present()
        return Folder.holding(self.reference).add_folder(name)

    def add_segmentation(self, folder: Folder, name: str) -> Node:
        """An empty one that Segment Editor paints on the reference image's grid."""
        node = self.frame.adopt(folder.add("vtkMRMLSegmentationNode", name))
        node.SetReferenceImageGeometryParameterFromVolumeNode(self.reference)
        node.CreateDefaultDisplayNodes()
        return node
