"""The job that scores a hippocampus model on labelled cases."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.bilateral.cases import check_kind, read_reference, side_labels
from brainrl.bilateral.images import SEQUENCE, is_single_slice, load_t1, read_t1
from brainrl.bilateral.model import BilateralModel, load_hippocampus
from brainrl.evaluate.bilateral import BilateralScores
from brainrl.evaluate.poses import on_zero_background, other_poses
from brainrl.imaging.cases import Case, list_cases
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.masks import describe_mask
from brainrl.imaging.privacy import hiding_patient
from brainrl.jobs.evaluation_files import write_evaluation
from brainrl.progress import Progress, silent, track
from brainrl.report.gallery import Gallery
from brainrl.results import RESULT_FORMAT
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.storage.files import Folder
from brainrl.storage.models import check_evaluation_folder


@falls_back_to_cpu
def evaluate_hippocampus(
    data: Folder,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    thorough: bool = False,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score boxes and masks beside the mean training box, and write `metrics.json` and a gallery to `out`.

    Args:
        data: Cases with a T1 and a mask (1 left, 2 right). All are volumes, or all are coronal slices.
        thorough: Also score each head turned, moved, and stored in another axis order.
        seed: Seed of those poses.
    """
    cases = list_cases(Path(data))
    for case in cases:
        case.reference()  # A missing reference should fail now, not after minutes.
    if out is not None:
        check_evaluation_folder(Path(out))
    network, card = load_hippocampus(model, is_single_slice(load_t1(cases[0].study).reference.grid), device)
    metrics = {"format": RESULT_FORMAT, "scope": card.scope, "model": card.summary}
    gallery = None if out is None else Gallery(seed)
    metrics |= measure(network, cases, progress, np.random.default_rng(seed) if thorough else None, gallery)
    if out is not None and gallery:
        write_evaluation(Path(out), metrics, gallery)
    return metrics


def measure(
    model: BilateralModel,
    cases: Sequence[Case],
    progress: Progress,
    poses: np.random.Generator | None = None,
    gallery: Gallery | None = None,
) -> dict[str, Any]:
    scores = BilateralScores(model, gallery)
    posed: defaultdict[str, BilateralScores] = defaultdict(lambda: BilateralScores(model))
    for case in track(cases, "Evaluating", progress):
        with hiding_patient(case):
            study, prepared = read_t1(case.study)
            mask = read_reference(case)
            check_kind(case, prepared, model.settings.is_2d)
            labels = side_labels(mask, prepared, describe_mask(case.reference()))
        scores.add(LabelledCase(case.name, prepared, labels), case.patient)
        if not poses:
            continue
        head = on_zero_background(study.reference, study.brain_mask)
        for pose, image, moved_mask in other_poses(head, mask, poses):
            moved = read_t1({SEQUENCE: image})[1]
            posed[pose].add(
                LabelledCase(case.name, moved, side_labels(moved_mask, moved, case.name)), case.patient
            )
    by_pose = {"poses": {pose: one.figures() for pose, one in posed.items()}} if posed else {}
    return {"methods": scores.figures(), **by_pose, **scores.confidence_curves(), "cases": scores.cases}
