"""The volume nodes of one study: guessed from their names, remembered on a node, and read for the engine."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple

import slicer

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import BRAIN_MASK, SEQUENCE_TITLES, SEQUENCES, reference_sequence, role_of
from brainrl.scene import hierarchy
from brainrl.scene.frames import ResultFrame
from brainrl.scene.nodes import (
    SEGMENTATION,
    Folder,
    Node,
    NodeGroup,
    Scene,
    has_record,
    id_of,
    in_scene,
    nodes_of_class,
    recorded,
)
from brainrl.scene.segments import read_region, style_segments, write_segments
from brainrl.scene.volumes import add_volume, read_volume
from brainrl.targets import target_named
from brainrl.targets.target import Target
from brainrl.targets.tumor import TUMOR

VolumeNodes = Mapping[str, Node]
DERIVED = "Derived"
_FILE_FOLDER = "BrainRL.FileFolder"
_BRAIN_MASK = "BrainRL.BrainMask"


def candidate_volumes(scene: Scene) -> dict[str, list[Node]]:
    """What could be each sequence of the study that was loaded last. Only DICOM series can tie."""
    verdicts = ((hierarchy.sequence_of(node), node) for node in images_in(scene))
    named = [(verdict, node) for verdict, node in verdicts if verdict.role in SEQUENCES]
    own = [(verdict, node) for verdict, node in named if _study_key(node) == _study_key(named[-1][1])]
    candidates = {}
    for name in SEQUENCES:
        doubts = {node: verdict.doubt for verdict, node in own if verdict.role == name}
        if best := [node for node, doubt in doubts.items() if doubt == min(doubts.values())]:
            candidates[name] = best if hierarchy.modality(best[-1]) else best[-1:]
    return candidates


def guess_volumes(scene: Scene) -> dict[str, Node]:
    """Better none than one of another patient, or the wrong one of two series."""
    return {name: nodes[0] for name, nodes in candidate_volumes(scene).items() if len(nodes) == 1}


def is_of_other_study(image: Node, volumes: VolumeNodes) -> bool:
    """Whether a result made from `volumes` could be another patient's, or another visit's, on `image`."""
    sources, own = _sources(image), {source for node in volumes.values() for source in _sources(node)}
    if not sources or image in volumes.values() or own.intersection(sources):
        return False
    if (verdict := _is_beside(sources[0], own, set(volumes))) is not None:
        return not verdict
    # Nothing tells where it came from, as after a filter. That is no doubt if there is just one study.
    others = [node for node in images_in(image.GetScene()) if node not in own]
    return any(_is_beside(node, own, set(volumes)) is False for node in others)


def images_in(scene: Scene) -> list[Node]:
    """The user's own, and not those that BrainRL made."""
    return [
        node
        for node in nodes_of_class(scene, "vtkMRMLScalarVolumeNode")
        if node.GetClassName() == "vtkMRMLScalarVolumeNode"
        if not (node.GetHideFromEditors() or has_record(node, DERIVED))
    ]


def note_folder(image: Node) -> str:
    """A checksum of the folder that its file came from. It is kept, as saving may put all files together."""
    storage = image.GetStorageNode()
    if not image.GetAttribute(_FILE_FOLDER) and storage and storage.GetFileName():
        image.SetAttribute(_FILE_FOLDER, str(zlib.crc32(bytes(PurePath(storage.GetFileName()).parent))))
    return image.GetAttribute(_FILE_FOLDER) or ""


def _sources(image: Node) -> list[Node]:
    if not has_record(image, DERIVED):
        return [image]
    return [source for node in remembered_volumes(image).values() for source in _sources(node)]


def _is_beside(image: Node, own: set[Node], sequences: set[str]) -> bool | None:
    """Whether `image` is of the study of `own`, which has these `sequences`. None if nothing tells."""
    key, keys = _study_key(image), {node: _study_key(node) for node in own}
    if key.study:
        return any(one.study == key.study for one in keys.values())
    for node, one in keys.items():
        named_after = rf"{re.escape(node.GetName())}[ _-]\D"  # As in `case7_t1 cropped`.
        if key.file_folder in ("", one.file_folder) and re.match(named_after, image.GetName()):
            return True
    role = role_of(image.GetName())
    if not (key.file_folder or role in SEQUENCES):
        return None
    # A second T1 may be anyone's. Another image may have further numbers, as in `case7_dwi_b1000`.
    return role not in sequences and any(
        one == key._replace(numbers=key.numbers[: len(one.numbers)]) for one in keys.values()
    )


class _StudyKey(NamedTuple):
    study: int
    folder: int = 0
    file_folder: str = ""
    numbers: tuple[str, ...] = ()


def _study_key(node: Node) -> _StudyKey:
    if study := hierarchy.study_item(node):
        return _StudyKey(study)
    words = re.findall(r"[a-z0-9]+", node.GetName().lower())
    numbers = tuple(word for word in words if not word.isalpha() and not role_of(word) and word != "3d")
    return _StudyKey(0, Folder.holding(node).item, note_folder(node), numbers)


def remember_volumes(node: Node, volumes: VolumeNodes) -> None:
    if unknown := set(volumes) - set(SEQUENCES):
        raise InputError(f"not a sequence; use {', '.join(SEQUENCES)}", about=", ".join(sorted(unknown)))
    with slicer.util.NodeModify(node):
        for name in SEQUENCES:
            node.SetNodeReferenceID(f"BrainRL.{name}", id_of(volumes.get(name)))


def remembered_volumes(node: Node) -> dict[str, Node]:
    return {name: volume for name in SEQUENCES if (volume := node.GetNodeReference(f"BrainRL.{name}"))}


def remember_brain_mask(volumes: VolumeNodes, mask: Node | None) -> None:
    """Kept on the images, so that it serves both modules and never passes to the next patient."""
    for node in volumes.values():
        node.SetNodeReferenceID(_BRAIN_MASK, id_of(mask))


def remembered_brain_mask(volumes: VolumeNodes) -> Node | None:
    return next(filter(None, (node.GetNodeReference(_BRAIN_MASK) for node in volumes.values())), None)


def reference_volume(volumes: VolumeNodes) -> Node | None:
    return volumes[reference_sequence(volumes)] if volumes else None


@dataclass(frozen=True, eq=False)
class StudyNodes:
    """A study's nodes and their frame, as they were when a job was asked for."""

    volumes: VolumeNodes
    frame: ResultFrame
    brain_mask: Node | None = None

    @classmethod
    def of(cls, volumes: VolumeNodes) -> "StudyNodes":
        if not volumes:
            raise InputError(f"No image is chosen. Choose at least one of {', '.join(SEQUENCES)}.")
        if len(set(volumes.values())) < len(volumes):
            raise InputError("One image is chosen for two sequences. Set the other to None.")
        for node in volumes.values():
            hierarchy.check_is_mri(node)
        hierarchy.check_one_patient(volumes.values())
        return cls(dict(volumes), ResultFrame.of(reference_volume(volumes)), remembered_brain_mask(volumes))

    @property
    def reference(self) -> Node:
        return reference_volume(self.volumes)

    def only(self, sequences: Sequence[str]) -> "StudyNodes":
        """For a job that reads no other sequences."""
        if not (volumes := {name: node for name, node in self.volumes.items() if name in sequences}):
            wanted = " or ".join(SEQUENCE_TITLES[name] for name in sequences)
            raise InputError(f"This needs {wanted}. Choose it under Study.")
        return replace(StudyNodes.of(volumes), brain_mask=self.brain_mask)

    def read(self) -> dict[str, Volume]:
        """The sequences and, if the user chose one, the brain mask."""
        study = {name: read_volume(node) for name, node in self.volumes.items()}
        return study | ({BRAIN_MASK: read_region(self.brain_mask, self.reference)} if self.brain_mask else {})

    def check_present(self) -> None:
        if not all(map(in_scene, filter(None, [*self.volumes.values(), self.frame.parent]))):
            raise InputError(
                "An image or its transform was deleted during the job, so the result has no place."
            )

    def add_folder(self, name: str) -> Folder:
        """A new folder for results, beside the images."""
        self.check_present()
        return Folder.holding(self.reference).add_result_folder(name)

    def claim(self, node: Node) -> Node:
        """Mark a node as made for this study, so that it is not drawn on another."""
        node.SetAttribute(f"BrainRL.{DERIVED}", "true")
        remember_volumes(node, self.volumes)
        return node

    def add_volume(self, folder: Folder, name: str, volume: Volume) -> Node:
        """A result in world coordinates. Whatever its name, it is never taken for a sequence."""
        return self.frame.adopt(self.claim(add_volume(folder, name, self.frame.volume(volume))))

    def add_segmentation(self, folder: Folder, name: str) -> Node:
        """An empty one that Segment Editor paints on the reference image's grid."""
        node = self.frame.adopt(self.claim(folder.add(SEGMENTATION, name)))
        node.SetReferenceImageGeometryParameterFromVolumeNode(self.reference)
        node.CreateDefaultDisplayNodes()
        return node

    def add_mask(self, folder: Folder, name: str, labels: Volume, parts: Mapping[int, str]) -> Node:
        """A segmentation of `labels`, which are in world coordinates."""
        node = self.add_segmentation(folder, name)
        return style_segments(write_segments(node, self.frame.volume(labels), parts))


class ResultNodes(NodeGroup):
    """A result that remembers its images."""

    target: Target = recorded("target", target_named, default=TUMOR.name)

    @property
    def volumes(self) -> dict[str, Node]:
        return remembered_volumes(self.node)
