"""The job that outlines the hippocampus where a reviewer's boxes are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from brainrl.bilateral.findings import Search, as_localization, search
from brainrl.bilateral.images import is_single_slice, read_t1
from brainrl.bilateral.model import load_hippocampus
from brainrl.bilateral.outlining import measured, outline
from brainrl.bilateral.results import NAMES, BilateralSegmentation
from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.imaging.study import StudySource
from brainrl.jobs.scoring_hippocampus import label_of_box
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.results import Finding, Step
from brainrl.rl.fallback import falls_back_to_cpu


@dataclass(frozen=True, eq=False)
class _Directed(Search):
    given: dict[int, np.ndarray]

    @property
    def bounds(self) -> dict[int, np.ndarray]:
        return self.given


@falls_back_to_cpu
def outline_hippocampus(
    study: StudySource,
    boxes: Sequence[Box],
    *,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> BilateralSegmentation:
    """Outline the hippocampus at each box, one a side. As with a finding, a mask may reach beyond its box."""
    stopwatch = Stopwatch(progress)
    with stopwatch.stage("prepare"):
        loaded, prepared = read_t1(study)
    network, card = load_hippocampus(model, is_single_slice(prepared.grid), device)
    sides = {label_of_box(box, prepared, "the box"): box for box in boxes}
    if len(sides) < len(boxes):
        raise InputError("two boxes are on the same side; keep one for each hippocampus")
    searched = search(network, prepared, stopwatch)
    grid = searched.field.grid
    bounds = {label: grid.bounds_of(box).round(3).clip(0, grid.shape) for label, box in sides.items()}
    if any((high - low < 0.5).any() for low, high in bounds.values()):
        raise InputError("the box lies too far from where a hippocampus can be")
    directed = _Directed(prepared, searched.field, searched.evidence, [], [], bounds)
    drawn = [
        Finding(NAMES[label], 1.0, [Step(box, "drawn", np.zeros(0))], []) for label, box in sides.items()
    ]
    found = replace(as_localization(network, card, loaded, directed, stopwatch), findings=drawn)
    result = measured(found, directed, outline(network, directed, stopwatch), loaded.reference.grid)
    empty = [
        f"Nothing was outlined in the box of the {NAMES[n]}." for n in sides if n not in result.labels.array
    ]
    return replace(result, findings=[], dismissed=[], warnings=[*result.warnings, *empty])
