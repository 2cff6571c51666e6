"""One search of one study: a folder whose findings table ties its nodes together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brainrl.imaging.geometry import Box
from brainrl.results import Finding, Localization, side_of
from brainrl.scene import tables
from brainrl.scene.findings import FindingNodes, Origin
from brainrl.scene.frames import ReplayFrame, point_to_world
from brainrl.scene.nodes import (
    Folder,
    Node,
    Scene,
    has_record,
    nodes_of_class,
    read_record,
    references,
    write_record,
)
from brainrl.scene.prepared import add_prepared
from brainrl.scene.studies import StudyNodes, reference_volume, remember_volumes, remembered_volumes
from brainrl.scene.surfaces import add_brain_surface
from brainrl.scene.targets import SIDE_OF_LABEL, TUMOR, Target, target_of_result
from brainrl.scene.volumes import style_heat_map, without_margins

KEPT = ("reference", "inputs", "models", "preprocessing", "warnings", "timings_s", "scope")
_COLUMNS = (
    "finding",
    "label",
    "side",
    "size (mm)",
    "confidence",
    "status",
    "origin",
    "edited",
    "R",
    "A",
    "S",
)


@dataclass(frozen=True)
class RunNodes:
    table: Node

    @classmethod
    def all(cls, scene: Scene) -> list["RunNodes"]:
        return [cls(node) for node in nodes_of_class(scene, "vtkMRMLTableNode") if has_record(node, "Run")]

    @classmethod
    def add(
        cls, study: StudyNodes, result: Localization, origin: Origin = "agent", model: str = ""
    ) -> "RunNodes":
        """`model` is the model's folder, or empty for the shipped one."""
        folder = study.add_folder("BrainRL run")
        run = cls(folder.add("vtkMRMLTableNode", f"{folder.name} findings"))
        record = {key: getattr(result, key) for key in KEPT}
        record |= {"target": target_of_result(result), "model": model, "origin": origin}
        write_record(run.table, "Run", record | _midline(study.frame, result))
        remember_volumes(run.table, study.volumes)
        gradcam = study.add_volume(folder, f"{folder.name} Grad-CAM", without_margins(result.gradcam))
        style_heat_map(gradcam)
        run.table.SetNodeReferenceID("BrainRL.Gradcam", gradcam.GetID())
        run.add_findings(study.frame, result.findings, origin)
        if result.brain and min(result.brain.array.shape) > 1:
            run.table.SetNodeReferenceID(
                "BrainRL.Brain", add_brain_surface(folder, study, result.brain).GetID()
            )
        add_prepared(folder, run.table, study, result.prepared)
        return run

    @property
    def record(self) -> dict[str, Any]:
        return read_record(self.table, "Run")

    def annotate(self, **facts: Any) -> None:
        write_record(self.table, "Run", self.record | facts)

    @property
    def target(self) -> Target:
        return self.record.get("target", TUMOR)

    @property
    def folder(self) -> Folder:
        return Folder.holding(self.table)

    @property
    def volumes(self) -> dict[str, Node]:
        return remembered_volumes(self.table)

    @property
    def gradcam(self) -> Node | None:
        """Of all the agent's findings together."""
        return self.table.GetNodeReference("BrainRL.Gradcam")

    @property
    def brain(self) -> Node | None:
        """The brain's surface. A single slice has none."""
        return self.table.GetNodeReference("BrainRL.Brain")

    @property
    def findings(self) -> list[FindingNodes]:
        return [FindingNodes(roi) for roi in references(self.table, "BrainRL.Finding")]

    def add_findings(
        self, frame: ReplayFrame, findings: Sequence[Finding], origin: Origin
    ) -> list[FindingNodes]:
        first = 1 + max((finding.number for finding in self.findings), default=0)
        added = [
            FindingNodes.add(self.folder, frame, finding, number, origin)
            for number, finding in enumerate(findings, first)
        ]
        for finding in added:
            self.table.AddNodeReferenceID("BrainRL.Finding", finding.roi.GetID())
        self.update_table()
        return added

    def to_world(self, point_mm: ArrayLike) -> np.ndarray:
        """A point that was stored in the run's frame."""
        anchor = self.gradcam or reference_volume(self.volumes)
        return point_to_world(anchor, np.array(point_mm)) if anchor else np.array(point_mm)

    def side(self, box: Box) -> str:
        """The patient's side that a box in world coordinates is on."""
        record = self.record
        if record["midline_mm"] is None:
            return side_of(box, None)
        midline = self.to_world(record["midline_mm"])
        if not record.get("right_of_midline_mm"):
            return side_of(box, midline)
        rightward = self.to_world(record["right_of_midline_mm"]) - midline
        return side_of(box, midline, rightward / np.linalg.norm(rightward))

    def row(self, finding: FindingNodes) -> dict[str, Any]:
        box = finding.box
        size = " x ".join(f"{length:.0f}" for length in box.size_mm)
        review = (finding.status, finding.origin, "yes" if finding.edited else "no")
        cells = (
            finding.number,
            finding.label,
            SIDE_OF_LABEL.get(finding.label) or finding.facts.get("side") or self.side(box),
            size,
            finding.confidence,
            *review,
            *box.center_ras_mm.round(1),
        )
        return dict(zip(_COLUMNS, cells, strict=True))

    def update_table(self) -> list[dict[str, Any]]:
        """Bring the table up to date with the ROIs, and return its rows."""
        rows = [self.row(finding) for finding in self.findings]
        columns = tables.as_columns(rows, _COLUMNS)
        # Writing marks the scene as changed, and Slicer would ask to save one that was only looked at.
        if read_record(self.table, "Rows") != columns:
            tables.write_table(self.table, columns)
            write_record(self.table, "Rows", columns)
        return rows


def _midline(frame: ReplayFrame, result: Localization) -> dict[str, Any]:
    """As points in the frame, which follow the image. The second is kept for a head that lies askew."""
    if result.midline_ras_mm is None:
        return {"midline_mm": None}
    points = {"midline_mm": result.midline_ras_mm}
    if result.rightward_ras is not None:
        points["right_of_midline_mm"] = result.midline_ras_mm + result.rightward_ras
    return {name: frame.point(point).tolist() for name, point in points.items()}
