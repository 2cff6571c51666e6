"""An outlined study: a segmentation to edit, its volumes, and a replay of the refinement."""

from dataclasses import dataclass
from typing import Any

import slicer

from brainrl.scene import tables
from brainrl.scene.nodes import Folder, Node, Scene, has_record, nodes_of_class, read_record, write_record
from brainrl.scene.prepared import add_prepared
from brainrl.scene.segments import style_segments, write_segments
from brainrl.scene.sequences import add_browser, add_sequence, at_end
from brainrl.scene.studies import StudyNodes, remembered_volumes
from brainrl.scene.targets import TUMOR, Target, target_of_result
from brainrl.segment.results import Segmentation
from brainrl.targets import part_named

_SEGMENTATION = "vtkMRMLSegmentationNode"


@dataclass(frozen=True)
class OutlineNodes:
    segmentation: Node

    @classmethod
    def all(cls, scene: Scene) -> list["OutlineNodes"]:
        return [cls(node) for node in nodes_of_class(scene, _SEGMENTATION) if has_record(node, "Outline")]

    @classmethod
    def add(cls, study: StudyNodes, result: Segmentation) -> "OutlineNodes":
        folder = study.add_folder("BrainRL outline")
        node = study.add_segmentation(folder, folder.name)
        style_segments(write_segments(node, study.frame.volume(result.labels), result.segments))
        node.CreateClosedSurfaceRepresentation()
        summary = result.to_json()
        kept = ("volumes_ml", "lesions", "refinement", "warnings", "models", "scope")
        record = {key: summary[key] for key in (*kept, "areas_mm2", "asymmetry") if key in summary}
        write_record(node, "Outline", {**record, "target": target_of_result(result)})
        areas = summary.get("areas_mm2")
        sizes = areas or result.volumes_ml
        volumes: tables.Columns = {
            "part": [part_named(part).title for part in sizes],
            "area (mm2)" if areas else "volume (mL)": list(sizes.values()),
        }
        tables.write_table(folder.add("vtkMRMLTableNode", f"{folder.name} volumes"), volumes)
        if result.steps:
            node.SetNodeReferenceID("BrainRL.Replay", _add_replay(folder, study, result).GetID())
        add_prepared(folder, node, study, result.prepared)
        return cls(node)

    @property
    def record(self) -> dict[str, Any]:
        """The volumes are those of the agent's outline, before any editing."""
        return read_record(self.segmentation, "Outline")

    @property
    def target(self) -> Target:
        return self.record.get("target", TUMOR)

    @property
    def volumes(self) -> dict[str, Node]:
        return remembered_volumes(self.segmentation)

    @property
    def browser(self) -> Node | None:
        """None for an empty outline."""
        return self.segmentation.GetNodeReference("BrainRL.Replay")

    @property
    def replaying(self) -> bool:
        return self.browser is not None and not at_end(self.browser)

    @property
    def replayed(self) -> Node | None:
        """The mask of the browser's step: a node of its own, so that playing never overwrites an edit."""
        return self.browser.GetNodeReference("BrainRL.Mask") if self.browser else None


def _add_replay(parent: Folder, study: StudyNodes, result: Segmentation) -> Node:
    name, item = parent.name, slicer.vtkMRMLSegmentationNode()
    folder = parent.add_folder("Refinement", expanded=False)
    masks = (write_segments(item, study.frame.volume(step.labels), result.segments) for step in result.steps)
    sequence = add_sequence(folder, f"{name} steps", masks)
    proxy = study.frame.adopt(folder.add(_SEGMENTATION, f"{name} step"))
    browser = add_browser(folder, f"{name} refinement", [(sequence, proxy)])
    browser.SetNodeReferenceID("BrainRL.Mask", proxy.GetID())
    style_segments(proxy)
    proxy.SetDisplayVisibility(False)
    return browser
