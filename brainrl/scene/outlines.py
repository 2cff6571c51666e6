"""An outlined study: a segmentation to edit, its volumes, and a replay of the refinement."""

import slicer

from brainrl.scene import tables
from brainrl.scene.brain import add_prepared
from brainrl.scene.nodes import MAIN_NODE, SEGMENTATION, Folder, Node, linked
from brainrl.scene.segments import style_segments, write_segments
from brainrl.scene.sequences import Playback, add_browser, add_sequence
from brainrl.scene.studies import ResultNodes, StudyNodes
from brainrl.segment.results import Segmentation
from brainrl.targets import part_named

_KEPT = ("volumes_ml", "lesions", "refinement", "warnings", "models", "scope", "areas_mm2", "asymmetry")


class Refinement(Playback):
    mask = linked("Mask")
    """That of the step: a node of its own, so that playing never overwrites an edit."""


class OutlineNodes(ResultNodes):
    """Its record has the volumes of the agent's outline, before any editing."""

    KIND, NODE_CLASS = "Outline", SEGMENTATION
    segmentation = MAIN_NODE
    browser = linked("Replay")
    """None for an empty outline."""

    @classmethod
    def add(cls, study: StudyNodes, result: Segmentation) -> "OutlineNodes":
        folder = study.add_folder("BrainRL outline")
        outline = cls(study.add_mask(folder, folder.name, result.labels, result.segments))
        outline.segmentation.CreateClosedSurfaceRepresentation()
        summary = result.to_json()
        outline.annotate(**{key: summary[key] for key in _KEPT if key in summary}, target=result.target)
        areas = summary.get("areas_mm2")
        sizes = areas or result.volumes_ml
        titles, unit = [part_named(part).title for part in sizes], "area (mm2)" if areas else "volume (mL)"
        tables.add_table(folder, f"{folder.name} volumes", {"part": titles, unit: list(sizes.values())})
        if result.steps:
            outline.browser = _add_replay(folder, study, result)
        add_prepared(folder, outline.segmentation, study, result.prepared)
        return outline

    @property
    def replay(self) -> Refinement | None:
        return Refinement(self.browser) if self.browser else None


def _add_replay(parent: Folder, study: StudyNodes, result: Segmentation) -> Node:
    name, item = parent.name, slicer.vtkMRMLSegmentationNode()
    folder = parent.add_folder("Refinement", expanded=False)
    masks = (write_segments(item, study.frame.volume(step.labels), result.segments) for step in result.steps)
    sequence = add_sequence(folder, f"{name} steps", masks)
    proxy = study.frame.adopt(folder.add(SEGMENTATION, f"{name} step"))
    replay = Refinement(add_browser(folder, f"{name} refinement", [(sequence, proxy)]))
    replay.mask = style_segments(proxy)
    proxy.SetDisplayVisibility(False)
    return replay.browser
