"""A run's decisions as a `Review`, and back."""

from collections.abc import Callable, Sequence

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.results import Finding, Step
from brainrl.reviews import Addition, Review, Verdict
from brainrl.scene import markups
from brainrl.scene.findings import FindingNodes
from brainrl.scene.frames import ReplayFrame
from brainrl.scene.runs import RunNodes
from brainrl.scene.targets import SIDE_OF_LABEL, TUMOR


def drawn_finding(run: RunNodes, box: Box) -> Finding:
    """The user's box, in world coordinates, as a finding of this run."""
    sided = (label for label, side in SIDE_OF_LABEL.items() if side == run.side(box))
    label = "lesion" if run.target == TUMOR else next(sided, None)
    if label is None:
        raise InputError("The box is not on one side of the brain. Draw one for each hippocampus.")
    return Finding(label, 1.0, [Step(box, "drawn", np.zeros(0))], [])


def review_of(
    run: RunNodes, run_id: str, found: Sequence[FindingNodes | None], box_of: Callable[[FindingNodes], Box]
) -> Review:
    """`found` are the result's findings, in its order. One that the user deleted counts as rejected."""
    verdicts = [
        Verdict(number, one.status, one.facts.get("note", ""), box_of(one) if one.edited else None)
        if one
        else Verdict(number, "rejected")
        for number, one in enumerate(found, 1)
    ]
    added = [
        Addition(box_of(one), one.status, one.facts.get("note", ""), one.facts.get("added_as", one.origin))
        for one in run.findings
        if one.origin != "agent"
    ]
    return Review(run_id, verdicts, added, run.record.get("note", ""))


def apply_review(run: RunNodes, frame: ReplayFrame, review: Review) -> None:
    """To a run that was just added, and lies under no transform."""
    findings = run.findings
    for verdict in review.findings:
        finding = findings[verdict.number - 1]
        finding.annotate(note=verdict.note)
        finding.set_status(verdict.decision)
        if verdict.box:
            markups.write_box(finding.roi, verdict.box)
    for addition in review.added:
        # A review keeps no search, so a box that an agent found from a start comes back as drawn.
        (finding,) = run.add_findings(frame, [drawn_finding(run, addition.box)], "drawn")
        finding.annotate(note=addition.note, added_as=addition.origin)
        finding.set_status(addition.decision)
    run.annotate(note=review.note)
    run.update_table()
