"""Scores a localizer on a set of cases."""

from collections.abc import Sequence
from typing import Any

from brainrl.errors import InputError
from brainrl.evaluate.confidence_curves import ConfidenceCurves
from brainrl.evaluate.examples import ShowExamples, scan_examples, slice_examples
from brainrl.evaluate.faithfulness import GradcamChecks
from brainrl.evaluate.localization import (
    AGENT,
    BASELINE,
    ScanReference,
    Tally,
    detections_in,
    reported,
    scored_findings,
    slice_searches,
)
from brainrl.evaluate.stress import StressTests
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import load_case
from brainrl.imaging.reference import NEEDS_WHOLE
from brainrl.localize.localizer import Localizer
from brainrl.progress import Progress, track


def measure_lesions(
    localizer: Localizer,
    labelled: Sequence[Case],
    tumor_free: Sequence[Case],
    progress: Progress,
    stress: StressTests | None = None,
    checks: GradcamChecks | None = None,
    show: ShowExamples | None = None,
) -> dict[str, Any]:
    tally, healthy_tally, curves, cases = Tally(), Tally(), ConfidenceCurves(), {}
    core_only = []
    for listed in track([*labelled, *tumor_free], "Evaluating", progress):
        is_healthy = listed in tumor_free
        case = load_case(listed, tumor_free=is_healthy)
        if "whole" not in case.regions:
            core_only.append(listed)
            continue
        reference, (image, _) = ScanReference.of(listed.patient, case), localizer.look(case.study)
        detections = detections_in(localizer, image, case.study.sequences)
        scored = scored_findings(detections, image)
        findings = reported(scored)
        (healthy_tally if is_healthy else tally).add_scan(reference, findings)
        searches = {} if is_healthy else slice_searches(localizer, image, case.study.sequences)
        episodes = tally.add_slices(reference, searches).get(AGENT, [])
        if show:
            whole = scan_examples(reference.score(findings[AGENT]), [one.confidence for one in detections])
            show(case, [*whole, *slice_examples(episodes)], None)
        if is_healthy:
            continue
        curves.add_scan(reference, scored)
        if checks:
            (from_afar,) = localizer.search_from(image, case.study.sequences, [image.brain_bounds()])
            checks.add_scan(
                listed.patient, image, reference.mask, detections[: len(findings[AGENT])], from_afar.episode
            )
        cases[case.name] = {
            method: {"lesion_ious": [round(scans[-1].iou(n), 4) for n in range(len(reference.lesions))],
                     "false_findings": scans[-1].verdicts.count("false")}
            for method, scans in tally.scans.items()
        }  # fmt: skip
        if stress:
            stress.add_case(case, reference, image, findings.get(BASELINE, []))
    if len(core_only) == len(labelled):
        raise InputError(f"no case {NEEDS_WHOLE}")
    figures: dict[str, Any] = {
        "autonomous": tally.autonomous(),
        "oracle_conditioned": tally.oracle_conditioned(),
    }
    figures |= curves.figures(tally.episodes) | ({"gradcam": checks.figures()} if checks else {})
    if core_only:
        left_out = f"{len(core_only)} of {len(labelled)} cases are left out"
        figures["warnings"] = [f"{left_out}: their masks do not outline the whole tumor."]
    if tumor_free:
        figures["tumor_free"] = healthy_tally.autonomous()
    if stress:
        for listed in track(
            [one for one in labelled if one not in core_only], "Evaluating synthetic lesions", progress
        ):
            stress.add_synthetic_scans(load_case(listed), listed.patient)
        figures |= stress.figures()
    return {**figures, "cases": cases}
