"""Scores a segmentation pipeline on a set of cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from brainrl.evaluate.examples import ShowExamples, mask_examples
from brainrl.evaluate.localization import ScanReference
from brainrl.evaluate.segmentation import SegmentationScores
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import LabelledCase, load_case
from brainrl.imaging.labels import REGIONS
from brainrl.localize.localizer import Localizer
from brainrl.presets import load_preset
from brainrl.progress import Progress, track
from brainrl.segment.levels import to_levels
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.settings import SegmentSettings

UNSCORED = (
    "the mask knows no region that the sequences show; the whole tumor needs t2 or flair beside t1ce, and "
    "the core needs t1ce"
)


def measure_outlines(
    localizer: Localizer,
    pipeline: SegmentationPipeline,
    cases: Sequence[Case],
    seed: int,
    progress: Progress,
    thorough: bool = False,
    show: ShowExamples | None = None,
) -> dict[str, Any]:
    scores = SegmentationScores(
        localizer, pipeline, load_preset("segment", "dtcwt-drl", SegmentSettings).chain, seed
    )
    unscored = 0
    for case in track(cases, "Evaluating", progress):
        loaded = load_case(case)
        drawn = scores.add_case(loaded, case.patient, thorough)
        if not (regions := scores.scored_regions(loaded, loaded.study.sequences)):
            unscored += 1
        elif show:
            _show(show, loaded, drawn, REGIONS.index(regions[0]))
    warnings = [f"{unscored} of {len(cases)} cases are left out: {UNSCORED}."] * bool(unscored)
    return scores.figures() | {"warnings": warnings}


def _show(show: ShowExamples, case: LabelledCase, drawn: np.ndarray, level: int) -> None:
    """The outermost region that is scored. Where only the core is outlined, edema is no miss."""
    shown, mask = replace(case, labels=to_levels(case.labels) > level), drawn > level
    show(shown, mask_examples(mask, ScanReference.of("", shown)), mask)
