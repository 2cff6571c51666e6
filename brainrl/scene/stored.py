"""A cohort's case in the scene, rebuilt from its files. Its review goes back to its folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import BRAIN_MASK, SEQUENCES
from brainrl.results import Localization
from brainrl.reviews import Review, run_id, write_review
from brainrl.scene import markups
from brainrl.scene.findings import finding_of
from brainrl.scene.nodes import Folder, Node, Scene, has_record, read_record, write_record
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.reviews import apply_review, review_of
from brainrl.scene.runs import KEPT, RunNodes
from brainrl.scene.segments import BRAIN, segments_digest, style_segments, write_segments
from brainrl.scene.studies import StudyNodes, reference_volume, remember_brain_mask
from brainrl.scene.targets import SIDE_OF_LABEL
from brainrl.scene.volumes import BLANK, add_volume
from brainrl.segment.results import BilateralSegmentation, Segmentation


@dataclass(frozen=True)
class StoredCase:
    run: RunNodes

    @classmethod
    def all(cls, scene: Scene) -> list["StoredCase"]:
        return [cls(run) for run in RunNodes.all(scene) if has_record(run.table, "Case")]

    @classmethod
    def add(cls, scene: Scene, source: Path, opened: Mapping[str, Any], model: str = "") -> "StoredCase":
        """`opened` is what `open_case` read from the case's folder, `source`."""
        result, volumes = opened["result"], opened["study"]
        found = _localization(result, opened.get("gradcam"))
        folder = Folder.top(scene).add_result_folder(source.name)
        try:
            nodes = {
                n: add_volume(folder, f"{source.name}_{n}", volumes[n]) for n in SEQUENCES if n in volumes
            }
            study = StudyNodes.of(nodes)
            if BRAIN_MASK in volumes:
                mask = study.add_segmentation(folder, f"{source.name} {BRAIN}")
                write_segments(mask, volumes[BRAIN_MASK], {1: BRAIN}).SetDisplayVisibility(False)
                remember_brain_mask(nodes, mask)
            case = cls(RunNodes.add(study, found, model=model))
            case._note(folder=str(source), run=run_id(result), findings=len(found.findings))
            for finding, stored in zip(case.run.findings, result["findings"], strict=True):
                finding.annotate(side=stored["side"])
            if opened["review"]:
                apply_review(case.run, study.frame, opened["review"])
            if "labels" in opened:
                case._add_outline(study, _segmentation(found, result, opened["labels"]))
        except Exception:
            folder.remove()  # Half a case must never be saved over its review.
            raise
        case._note(entries=sorted(_names(folder)), saved=_digest(case.review), outline=case._outline_digest())
        return case

    @property
    def record(self) -> dict[str, Any]:
        return read_record(self.run.table, "Case")

    @property
    def source(self) -> Path:
        return Path(self.record["folder"])

    @property
    def outline(self) -> Node | None:
        return self.run.table.GetNodeReference("BrainRL.Outline")

    @property
    def edited_outline_file(self) -> Path:
        """Named for the run, so that it is never shown against another."""
        return self.source / f"reviewed-{self.record['run'][:8]}.seg.nrrd"

    @property
    def review(self) -> Review:
        found = {one.number: one for one in self.run.findings if one.origin == "agent"}
        in_order = [found.get(number + 1) for number in range(self.record["findings"])]
        return review_of(self.run, self.record["run"], in_order, lambda one: markups.own_box(one.roi))

    def save(self, even_unchanged: bool = False) -> bool:
        """Write what changed since the case was read or last saved. Tells whether the review was written."""
        if (outline := self._outline_digest()) != self.record["outline"] and self.outline:
            _save_segmentation(self.outline, self.edited_outline_file)
            self._note(outline=outline)
            even_unchanged = True
        review = self.review
        if not even_unchanged and _digest(review) == self.record["saved"]:
            return False
        write_review(self.source, review)
        self._note(saved=_digest(review), page_is_stale=True)
        return True

    def take_stale_page(self) -> bool:
        """Whether the review was saved since this was last asked."""
        is_stale = self.record.get("page_is_stale", False)
        self._note(page_is_stale=False)
        return is_stale

    def unload(self) -> bool:
        """Remove its nodes, unless the user has added work that `save` does not keep."""
        image = reference_volume(self.run.volumes)
        folder = Folder.holding(image) if image else None
        if folder is None or not folder.is_ours or _names(folder) - set(self.record["entries"]):
            return False
        # An outline that took the place of the stored one has its name.
        if any(
            one.segmentation != self.outline
            for one in OutlineNodes.all(folder.scene)
            if image in one.volumes.values()
        ):
            return False
        folder.remove()
        return True

    def _note(self, **facts: Any) -> None:
        write_record(self.run.table, "Case", self.record | facts)

    def _add_outline(self, study: StudyNodes, result: Segmentation) -> None:
        node = OutlineNodes.add(study, result).segmentation
        self.run.table.SetNodeReferenceID("BrainRL.Outline", node.GetID())
        if self.edited_outline_file.is_file():
            node.GetSegmentation().RemoveAllSegments()
            if not _storage(self.edited_outline_file).ReadData(node):
                raise InputError("the edited outline cannot be read", about=self.edited_outline_file)
            style_segments(node)

    def _outline_digest(self) -> str:
        return segments_digest(self.outline) if self.outline else ""


def _names(folder: Folder) -> set[str]:
    return {folder.hierarchy.GetItemName(item) for item in folder.entries}


def _localization(result: Mapping[str, Any], gradcam: Volume | None) -> Localization:
    findings = [finding_of(one) for one in result["findings"]]
    # A result has no midline, but it lies between the two hippocampi.
    sides = {SIDE_OF_LABEL.get(one.label): one.box.center_ras_mm for one in findings}
    midline = (sides["left"] + sides["right"]) / 2 if {"left", "right"} <= set(sides) else None
    return Localization(
        findings,
        gradcam or BLANK,
        midline,
        target=result["models"].get("localizer", {}).get("task", "tumor"),
        **{key: result[key] for key in KEPT},
    )


def _segmentation(found: Localization, result: Mapping[str, Any], labels: Volume) -> Segmentation:
    segments = {int(value): name for value, name in result["segments"].items()}
    fields: dict[str, Any] = {
        **vars(found),
        "labels": labels,
        "segments": segments,
        "volumes_ml": result["volumes_ml"],
    }
    if "asymmetry" in result:
        return BilateralSegmentation(
            **fields, lesions=[], steps=[], areas_mm2=result["areas_mm2"], asymmetry=result["asymmetry"]
        )
    return Segmentation(**fields, lesions=[], steps=[])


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
