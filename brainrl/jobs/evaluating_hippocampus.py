"""The job that scores a hippocampus model on labelled cases."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.evaluate.hippocampus import HippocampusScores, other_poses
from brainrl.files import Folder, staged_output, write_json
from brainrl.hippocampus.cases import check_kind, read_reference, side_labels
from brainrl.hippocampus.images import SEQUENCE, is_flat, read_t1
from brainrl.hippocampus.model import HippocampusModel, load_hippocampus
from brainrl.imaging.cases import Case, list_cases
from brainrl.imaging.datasets import LabelledCase
from brainrl.modelstore import check_evaluation_folder
from brainrl.progress import Progress, silent, track
from brainrl.results import RESULT_FORMAT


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
    """Score boxes and masks beside the mean training box, and write `metrics.json` to `out`.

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
    network, card = load_hippocampus(model, is_flat(read_t1(cases[0].study)[1].grid), device)
    metrics = {"format": RESULT_FORMAT, "scope": card.scope, "model": card.summary}
    metrics |= measure(network, cases, progress, np.random.default_rng(seed) if thorough else None)
    if out is not None:
        with staged_output(Path(out)) as staging:
            write_json(staging / "metrics.json", metrics)
    return metrics


def measure(
    model: HippocampusModel,
    cases: Sequence[Case],
    progress: Progress,
    poses: np.random.Generator | None = None,
) -> dict[str, Any]:
    scores = HippocampusScores(model)
    posed: defaultdict[str, HippocampusScores] = defaultdict(lambda: HippocampusScores(model))
    for case in track(cases, "Evaluating", progress):
        (study, prepared), mask, name = read_t1(case.study), read_reference(case), str(case.reference())
        check_kind(case, prepared, model.settings.flat)
        scores.add(LabelledCase(case.name, prepared, side_labels(mask, prepared, name)), case.patient)
        for pose, image, moved_mask in other_poses(study.reference, mask, poses) if poses else ():
            moved = read_t1({SEQUENCE: image})[1]
            posed[pose].add(
                LabelledCase(case.name, moved, side_labels(moved_mask, moved, name)), case.patient
            )
    by_pose = {"poses": {pose: one.figures() for pose, one in posed.items()}} if posed else {}
    return {"methods": scores.figures(), **by_pose, "cases": scores.cases}
