"""The jobs that score the tumor localizer: on a folder of cases, and on one annotated study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.evaluate.confidence_curves import ConfidenceCurves
from brainrl.evaluate.examples import scan_examples, slice_examples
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
from brainrl.evaluate.review import review
from brainrl.evaluate.stress import StressTests
from brainrl.imaging.cases import Case, list_cases
from brainrl.imaging.datasets import LabelledCase, load_case
from brainrl.imaging.geometry import Box, Grid, Volume, bounds_iou, translation
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.reference import NEEDS_WHOLE, as_reference
from brainrl.imaging.study import StudySource, load_study
from brainrl.jobs.evaluation_files import write_evaluation
from brainrl.localize.localizer import Localizer, load_localizer
from brainrl.localize.rewards import trajectory_rewards
from brainrl.localize.views import PLANE_AXES
from brainrl.progress import Progress, Stopwatch, silent, track
from brainrl.report.gallery import Gallery
from brainrl.results import RESULT_FORMAT, Finding
from brainrl.storage.files import Folder
from brainrl.storage.models import check_evaluation_folder

# The paper's distance reward is relative to the image, and a trace has none: use a BraTS scan's size.
_NOMINAL_SHAPE = (240, 240, 155)


def evaluate_tumor(
    data: Folder,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    healthy: Folder | None = None,
    thorough: bool = False,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score a localizer and its no-agent baseline on labelled cases. Returns what `metrics.json` holds.

    Args:
        data: A folder of cases, each with a reference mask or boxes.
        out: Where to write `metrics.json`, the failure gallery, and the FROC and calibration curves.
        healthy: A folder of tumor-free cases, scored apart. Their masks are not read.
        thorough: Also test fewer sequences, displaced starts, synthetic small lesions and Grad-CAM.
    """
    localizer, card = load_localizer(model, device)
    labelled, tumor_free = list_cases(Path(data)), list_cases(Path(healthy)) if healthy else []
    for listed in labelled:
        listed.reference()  # A missing reference should fail now, not after minutes.
    if out is not None:
        check_evaluation_folder(Path(out))
    stress = StressTests(localizer, seed) if thorough else None
    checks = GradcamChecks(localizer.volume_agent, seed) if thorough and localizer.volume_agent else None
    gallery = None if out is None else Gallery(seed)
    metrics = {"format": RESULT_FORMAT, "scope": card.scope, "model": card.summary}
    metrics |= measure(localizer, labelled, tumor_free, progress, stress, checks, gallery)
    if out is not None and gallery:
        write_evaluation(Path(out), metrics, gallery)
    return metrics


def measure(
    localizer: Localizer,
    labelled: Sequence[Case],
    tumor_free: Sequence[Case],
    progress: Progress,
    stress: StressTests | None = None,
    checks: GradcamChecks | None = None,
    gallery: Gallery | None = None,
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
        if gallery:
            whole = scan_examples(reference.score(findings[AGENT]), [one.confidence for one in detections])
            gallery.add(case, [*whole, *slice_examples(episodes)])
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


def score_study(
    study: StudySource,
    reference: Volume | Sequence[Box],
    findings: Sequence[tuple[Box, float]],
    *,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score findings, given as (box, confidence), against one study's label map or boxes.

    Returns `autonomous`, with `metrics`, `findings` in the order given and `lesions`; and
    `oracle_conditioned`, with `metrics` and `failures` of the model's slice agent on this study.
    """
    stopwatch = Stopwatch(progress)
    localizer, card = load_localizer(model, device)
    with stopwatch.stage("prepare"):
        prepared = prepare(load_study(study))
    if isinstance(reference, Volume):
        case = LabelledCase.of_mask("", prepared, as_reference(reference, "the reference"), "the reference")
    else:
        case = LabelledCase.of_boxes("", prepared, reference, "the reference")
    if "whole" not in case.regions:
        raise InputError(f"no reference {NEEDS_WHOLE}")
    with stopwatch.stage("search"):
        searches = slice_searches(localizer, localizer.look(prepared)[0], prepared.sequences)[AGENT]
    return {"scope": card.scope, **review(prepared.grid, ScanReference.of("", case), findings, searches)}


def trace_finding(
    finding: Finding, reference_box: Box, *, model: Path | str | None = None
) -> dict[str, list[float]]:
    """`iou` and `reward` at each step of a finding's search, had `reference_box` been the target."""
    agent = load_localizer(model, "cpu")[0].agent(finding.plane)
    affine = translation(finding.box.center_ras_mm)
    affine[:3, :3] = finding.box.axes_ras.T
    frame = Grid((1, 1, 1), affine)
    axes = list(PLANE_AXES[finding.plane][:2] if finding.plane else range(3))
    boxes = np.array([frame.bounds_of(step.box)[:, axes] for step in finding.trajectory])
    target = frame.bounds_of(reference_box)[:, axes]
    rewards = trajectory_rewards(
        agent.settings.environment.reward, boxes, target, _NOMINAL_SHAPE[: len(axes)]
    )
    return {"iou": bounds_iou(boxes, target).tolist(), "reward": rewards.tolist()}
