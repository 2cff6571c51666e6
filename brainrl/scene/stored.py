"""A cohort's case in the scene, rebuilt from its files. Its review goes back to its folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from brainrl.errors import InputError
from brainrl.imaging.sequences import BRAIN_MASK, SEQUENCES
from brainrl.reviews import Review, write_review
from brainrl.scene import markups
from brainrl.scene.nodes import Folder, Node, NodeGroup, Scene, linked, recorded
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import BRAIN, segments_digest, style_segments, write_segments
from brainrl.scene.studies import StudyNodes, reference_volume, remember_brain_mask
from brainrl.scene.volumes import add_volume
from brainrl.segment.results import Segmentation


class StoredCase(NodeGroup):
    """Its record is on the table of its `run`."""

    KIND = "Case"
    source: Path = recorded("folder", Path)
    outline = linked("Outline")

    @classmethod
    def add(cls, scene: Scene, source: Path, opened: Mapping[str, Any], model: str = "") -> "StoredCase":
        """`opened` is what `open_case` read from the case's folder, `source`."""
        result, volumes = opened["result"], opened["study"]
        folder = Folder.top(scene).add_result_folder(source.name)
        try:
            names = (name for name in SEQUENCES if name in volumes)
            nodes = {name: add_volume(folder, f"{source.name}_{name}", volumes[name]) for name in names}
            study = StudyNodes.of(nodes)
            if BRAIN_MASK in volumes:
                mask = study.add_segmentation(folder, f"{source.name} {BRAIN}")
                write_segments(mask, volumes[BRAIN_MASK], {1: BRAIN}).SetDisplayVisibility(False)
                remember_brain_mask(nodes, mask)
            case = cls(RunNodes.add(study, result, model=model).table)
            case.annotate(folder=str(source), run=opened["run"], findings=len(result.findings))
            for finding, stored in zip(case.run.findings, result.findings, strict=True):
                finding.annotate(side=result.side(stored.box))
            if opened["review"]:
                case.run.apply_review(study.frame, opened["review"])
            if isinstance(result, Segmentation):
                case._add_outline(study, replace(result, lesions=[], steps=[]))  # Files keep no step's mask.
        except Exception:
            folder.remove()  # Half a case must never be saved over its review.
            raise
        case.annotate(entries=sorted(folder.entry_names))
        case.annotate(saved=_digest(case.review), outline=case._outline_digest())
        return case

    @property
    def run(self) -> RunNodes:
        return RunNodes(self.node)

    @property
    def edited_outline_file(self) -> Path:
        """Named for the run, so that it is never shown against another."""
        return self.source / f"reviewed-{self.record['run'][:8]}.seg.nrrd"

    @property
    def review(self) -> Review:
        found = {one.number: one for one in self.run.findings if one.origin == "agent"}
        in_order = [found.get(number + 1) for number in range(self.record["findings"])]
        return self.run.review(self.record["run"], in_order, lambda one: markups.own_box(one.roi))

    def save(self, even_unchanged: bool = False) -> bool:
        """Write what changed since the case was read or last saved. Tells whether the review was written."""
        if (outline := self._outline_digest()) != self.record["outline"] and self.outline:
            _save_segmentation(self.outline, self.edited_outline_file)
            self.annotate(outline=outline)
            even_unchanged = True
        review = self.review
        if not even_unchanged and _digest(review) == self.record["saved"]:
            return False
        write_review(self.source, review)
        self.annotate(saved=_digest(review), page_is_stale=True)
        return True

    def take_stale_page(self) -> bool:
        """Whether the review was saved since this was last asked."""
        is_stale = self.record.get("page_is_stale", False)
        self.annotate(page_is_stale=False)
        return is_stale

    def unload(self) -> bool:
        """Remove its nodes, unless the user has added work that `save` does not keep."""
        image = reference_volume(self.run.volumes)
        folder = Folder.holding(image) if image else None
        if folder is None or not folder.is_ours or folder.entry_names - set(self.record["entries"]):
            return False
        # An outline that took the place of the stored one has its name.
        outlines = (one for one in OutlineNodes.all(folder.scene) if image in one.volumes.values())
        if any(one.segmentation != self.outline for one in outlines):
            return False
        folder.remove()
        return True

    def _add_outline(self, study: StudyNodes, result: Segmentation) -> None:
        node = self.outline = OutlineNodes.add(study, result).segmentation
        if self.edited_outline_file.is_file():
            node.GetSegmentation().RemoveAllSegments()
            if not _storage(self.edited_outline_file).ReadData(node):
                raise InputError("the edited outline cannot be read", about=self.edited_outline_file)
            style_segments(node)

    def _outline_digest(self) -> str:
        return segments_digest(self.outline) if self.outline else ""


def _digest(review: Review) -> str:
    with np.printoptions(precision=3, suppress=True):
        return hashlib.sha256(repr(review).encode()).hexdigest()


def _storage(path: Path) -> Node:
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    return storage


def _save_segmentation(node: Node, path: Path) -> None:
    partial = path.with_name(f".{path.name}")
    try:
        if not _storage(partial).WriteData(node):
            raise InputError("cannot save the edited outline here", about=path.parent)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
