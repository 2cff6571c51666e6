"""What the subject hierarchy and Slicer's DICOM database tell about a node: its patient and its series."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import slicer

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import Header, Tags, read_header
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.weighting import MRI_MODALITIES, Weighting, verdict_on
from brainrl.imaging.sequences import role_of
from brainrl.scene.nodes import SEGMENTATION, Node

_NAMES = slicer.vtkMRMLSubjectHierarchyConstants
_SINGLE_SLICE_DOUBT = 4


def study_item(node: Node) -> int:
    """Zero for a node that is in no study."""
    return _ancestor(node, _NAMES.GetDICOMLevelStudy())


def modality(node: Node) -> str:
    """Empty unless the node came from DICOM."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return hierarchy.GetItemAttribute(item, _NAMES.GetDICOMSeriesModalityAttributeName()) if item else ""


def sequence_of(node: Node) -> Weighting:
    """Which sequence a volume is. A DICOM series is judged as on the command line, by its tags."""
    if not modality(node):
        return Weighting(role_of(node.GetName() or ""))
    # Slicer names a series "<number>: <description>". That is all there is in a scene from another computer.
    named = Tags(modality=modality(node), description=re.sub(r"^\d+: ", "", node.GetName() or ""))
    header = _first_header(node) or Header(Path(), named)
    # One header stands for the stack: given as one frame, it would be doubted as a single slice.
    role, doubt = verdict_on(Series(header.tags, header.frames[:1] * 2, (), Path(), ""))
    image = node.GetImageData()
    return Weighting(role, doubt + _SINGLE_SLICE_DOUBT * (image is None or min(image.GetDimensions()) == 1))


def check_is_mri(node: Node) -> None:
    if node.IsA("vtkMRMLLabelMapVolumeNode") or node.IsA(SEGMENTATION):
        raise InputError("a mask or label map, where an image is needed", about=node.GetName())
    if modality(node) not in MRI_MODALITIES:
        raise InputError(f"its modality is {modality(node)}, where an MRI is needed", about=node.GetName())


def check_one_patient(nodes: Iterable[Node]) -> None:
    """A node that is filed under no patient proves nothing."""
    patients = [(node, item) for node in nodes if (item := _ancestor(node, _NAMES.GetDICOMLevelPatient()))]
    for (first, ours), (second, theirs) in combinations(patients, 2):
        if ours != theirs:
            raise InputError(
                f"{first.GetName()} and {second.GetName()} are of different patients in the Data module"
            )


def _ancestor(node: Node, level: str) -> int:
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return hierarchy.GetItemAncestorAtLevel(item, level) if item else 0


def _first_header(node: Node) -> Header | None:
    database, instances = getattr(slicer, "dicomDatabase", None), node.GetAttribute("DICOM.instanceUIDs")
    # A closed database logs an error for each query.
    if (
        database
        and database.isOpen
        and instances
        and (file := database.fileForInstance(instances.split()[0]))
    ):
        with suppress(OSError):  # Its drive may be gone.
            return read_header(Path(file))
    return None
