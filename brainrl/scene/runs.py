"""One search of one study: a folder whose findings table ties its nodes together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.results import LESION, NO_IMAGE, Finding, Localization, Step, millimeters, side_of
from brainrl.reviews import Addition, Review, Verdict
from brainrl.scene import tables
from brainrl.scene.brain import add_brain_surface, add_prepared
from brainrl.scene.findings import FindingNodes, Origin, labeled_side
from brainrl.scene.frames import ResultFrame, point_to_world
from brainrl.scene.markups import write_box
from brainrl.scene.nodes import MAIN_NODE, TABLE, linked, read_record, recorded, references, write_record
from brainrl.scene.studies import ResultNodes, StudyNodes, reference_volume, remember_volumes
from brainrl.scene.volumes import read_volume, style_heat_map, without_margins

KEPT = ("reference", "inputs", "models", "preprocessing", "warnings", "timings_s", "scope")
_COLUMNS = ("finding", "label", "side", "size (mm)", "confidence", "status", "origin", "edited", *"RAS")


class RunNodes(ResultNodes):
    KIND = "Run"
    table = MAIN_NODE
    note: str = recorded("note", default="")
    gradcam = linked("Gradcam")
    """Of all the agent's findings together."""
    brain = linked("Brain")
    """The brain's surface. A single slice has none."""

    @classmethod
    def add(
        cls, study: StudyNodes, result: Localization, origin: Origin = "agent", model: str = ""
    ) -> "RunNodes":
        """`model` is the model's folder, or empty for the shipped one."""
        folder = study.add_folder("BrainRL run")
        run = cls(folder.add(TABLE, f"{folder.name} findings"))
        kept = {key: getattr(result, key) for key in KEPT}
        run.annotate(
            **kept, target=result.target, model=model, origin=origin, **_midline(study.frame, result)
        )
        remember_volumes(run.table, study.volumes)
        gradcam = without_margins(result.gradcam)
        run.gradcam = style_heat_map(study.add_volume(folder, f"{folder.name} Grad-CAM", gradcam))
        run.add_findings(study.frame, result.findings, origin)
        if result.brain and min(result.brain.array.shape) > 1:
            run.brain = add_brain_surface(folder, study, result.brain)
        add_prepared(folder, run.table, study, result.prepared)
        return run

    @property
    def findings(self) -> list[FindingNodes]:
        return [FindingNodes(roi) for roi in references(self.table, "BrainRL.Finding")]

    def add_findings(
        self, frame: ResultFrame, findings: Sequence[Finding], origin: Origin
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

    def add_drawn(self, frame: ResultFrame, box: Box) -> FindingNodes:
        """The user's box, in world coordinates, as a finding."""
        target, label = self.target, LESION
        if target.bilateral:
            label = next((key for key, part in target.parts.items() if part.side == self.side(box)), "")
            if not label:
                raise InputError(f"The box is not on one side of the brain. Draw one for each {target.name}.")
        return self.add_findings(
            frame, [Finding(label, 1.0, [Step(box, "drawn", np.zeros(0))], [])], "drawn"
        )[0]

    def as_localization(self, findings: Sequence[FindingNodes]) -> Localization:
        """Rebuilt from the nodes, with these findings and no midline."""
        kept = {key: self.record[key] for key in KEPT}
        gradcam = read_volume(self.gradcam) if self.gradcam else NO_IMAGE
        return Localization(
            [one.search() for one in findings], gradcam, None, target=self.target.name, **kept
        )

    def review(
        self, run_id: str, found: Sequence[FindingNodes | None], box_of: Callable[[FindingNodes], Box]
    ) -> Review:
        """`found` are the result's findings, in its order. One that the user deleted counts as rejected."""
        verdicts = [
            Verdict(number, one.status, one.note, box_of(one) if one.edited else None)
            if one
            else Verdict(number, "rejected")
            for number, one in enumerate(found, 1)
        ]
        added = [
            Addition(box_of(one), one.status, one.note, one.record.get("added_as", one.origin))
            for one in self.findings
            if one.origin != "agent"
        ]
        return Review(run_id, verdicts, added, self.note)

    def apply_review(self, frame: ResultFrame, review: Review) -> None:
        """To a run that was just added, and lies under no transform."""
        findings = self.findings
        for verdict in review.findings:
            finding = findings[verdict.number - 1]
            finding.annotate(note=verdict.note)
            finding.set_status(verdict.decision)
            if verdict.box:
                write_box(finding.roi, verdict.box)
        for addition in review.added:
            # A review keeps no search, so a box that an agent found from a start comes back as drawn.
            finding = self.add_drawn(frame, addition.box)
            finding.annotate(note=addition.note, added_as=addition.origin)
            finding.set_status(addition.decision)
        self.annotate(note=review.note)
        self.update_table()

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
        side = labeled_side(finding.label) or finding.record.get("side") or self.side(box)
        review = (finding.status, finding.origin, "yes" if finding.edited else "no")
        cells = (finding.number, finding.label, side, millimeters(box.size_mm), finding.confidence, *review)
        return dict(zip(_COLUMNS, (*cells, *box.center_ras_mm.round(1)), strict=True))

    def update_table(self) -> list[dict[str, Any]]:
        """Bring the table up to date with the ROIs, and return its rows."""
        rows = [self.row(finding) for finding in self.findings]
        columns = tables.as_columns(rows, _COLUMNS)
        # Writing marks the scene as changed, and Slicer would ask to save one that was only looked at.
        if read_record(self.table, "Rows") != columns:
            tables.write_table(self.table, columns)
            write_record(self.table, "Rows", columns)
        return rows


def _midline(frame: ResultFrame, result: Localization) -> dict[str, Any]:
    """As points in the frame, which follow the image. The second is kept for a head that lies askew."""
    if result.midline_ras_mm is None:
        return {"midline_mm": None}
    points = {"midline_mm": result.midline_ras_mm}
    if result.rightward_ras is not None:
        points["right_of_midline_mm"] = result.midline_ras_mm + result.rightward_ras
    return {name: frame.point(point).tolist() for name, point in points.items()}
