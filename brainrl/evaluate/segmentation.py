"""Scores every stage of the segmentation chains against reference masks, with no help from them."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from brainrl.evaluate import overlap
from brainrl.evaluate.intervals import mean
from brainrl.evaluate.localization import detections_in
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.sequences import SEQUENCES
from brainrl.localize.localizer import LIKELY, Localizer
from brainrl.segment.levels import levels_from, to_levels
from brainrl.segment.pipeline import SegmentationPipeline, cleaned
from brainrl.segment.prompts import Prompt, prompt_from_findings
from brainrl.segment.rough import rough_mask
from brainrl.segment.settings import PipelineSettings

PROTOCOL = (
    "Boxes come from the tumor model; the reference only makes the simulated rough masks. Scores are at "
    "1 mm. Dice is 1 if both masks are empty; distances leave out cases where just one is. Rand index and "
    "variation of information count the brain's voxels. Noise is synthetic and Gaussian. A region is "
    "scored only where the reference knows it and the sequences show it."
)
NOISE_SHARE = 0.2
FEWER_SEQUENCES = (("t1ce", "flair"), ("t1", "t2", "flair"), ("t1", "t1ce"), ("flair",), ("t1",))
FINAL, BASELINE = "default: final", "evidence map with clean-up"
# Each entry is a stage, and the stage that it is compared with, case by case.
_COMPARISONS = {
    "agent over the default start": ("default: agent", "default: start"),
    "whole chain over the evidence map": (FINAL, BASELINE),
    "agent over the wavelet start": ("wavelet: agent", "wavelet: start"),
    "agent over a rough mask": ("rough mask: agent", "rough mask: start"),
    "agent over a rough mask, without evidence": ("rough mask: agent without evidence", "rough mask: start"),
    "noise, default, denoised": ("noise: default, denoised", FINAL),
    "noise, default, not denoised": ("noise: default, not denoised", FINAL),
    "noise, wavelet, denoised": ("noise: wavelet, denoised", "wavelet: final"),
    "noise, wavelet, not denoised": ("noise: wavelet, not denoised", "wavelet: final"),
}


class SegmentationScores:
    """`default` stands for the model's own pipeline, and `wavelet` for `paper`."""

    def __init__(
        self, localizer: Localizer, pipeline: SegmentationPipeline, paper: PipelineSettings, seed: int
    ) -> None:
        self.localizer, self.rng = localizer, np.random.default_rng(seed)
        self.pipelines = {"default": pipeline, "wavelet": replace(pipeline, chain=paper)}
        self.scores: defaultdict[str, dict[str, dict[str, float]]] = defaultdict(dict)
        self.patients: dict[str, str] = {}

    def add_case(self, case: LabelledCase, patient: str, thorough: bool) -> np.ndarray:
        """Returns the levels that the model's own pipeline drew."""
        self.patients[case.name] = patient
        study, truth = case.study, to_levels(case.labels)
        # Separate streams, so that `thorough` changes no other figure.
        painting, noise = self.rng.spawn(2)

        def score(stage: str, levels: np.ndarray, sequences: tuple[str, ...] = study.sequences) -> None:
            regions = self.scored_regions(case, sequences)
            self.scores[stage][case.name] = _scores(
                levels, truth, study.brain, regions, stage.endswith("final")
            )

        evidence, prompt = self._search(study)
        alone = levels_from(evidence >= 0.5)
        score("evidence map alone", alone)
        score(BASELINE, cleaned(alone, self.pipelines["default"].chain))
        outlines = {name: one.outline(study, evidence, prompt) for name, one in self.pipelines.items()}
        drawn = outlines["default"].final
        for name, outline in outlines.items():
            score(f"{name}: start", outline.start)
            score(f"{name}: agent", outline.last)
            score(f"{name}: final", outline.final)
        if truth.any() and "whole" in case.regions:
            painted = Prompt("painted piece", rough_mask(truth > 0, painting).view(np.uint8))
            score("rough mask: start", painted.levels * study.brain, ())
            for stage, seen in (("agent", evidence), ("agent without evidence", None)):
                score(f"rough mask: {stage}", self.pipelines["default"].outline(study, seen, painted).final)
        if not thorough:
            return drawn
        noisy = with_noise(study, NOISE_SHARE, noise)
        evidence, prompt = self._search(noisy)
        for name, pipeline in self.pipelines.items():
            for stage, denoise in (("denoised", True), ("not denoised", False)):
                varied = replace(pipeline, chain=pipeline.chain.model_copy(update={"denoise": denoise}))
                score(f"noise: {name}, {stage}", varied.outline(noisy, evidence, prompt).final)
        for sequences in FEWER_SEQUENCES:
            if set(sequences) < set(study.sequences):
                fewer = study.only(sequences)
                outline = self.pipelines["default"].outline(fewer, *self._search(fewer))
                score(f"only {' + '.join(sequences)}", outline.final, sequences)
        return drawn

    def scored_regions(self, case: LabelledCase, sequences: tuple[str, ...]) -> list[str]:
        return [region for region in self.pipelines["default"].regions(sequences) if region in case.regions]

    def _search(self, study: PreparedStudy) -> tuple[np.ndarray, Prompt]:
        image, evidence = self.localizer.look(study)
        assert evidence is not None
        found = [
            one for one in detections_in(self.localizer, image, study.sequences) if one.confidence >= LIKELY
        ]
        return evidence, prompt_from_findings([study.grid.box(one.bounds) for one in found], study.grid)

    def figures(self) -> dict[str, Any]:
        changes = {
            name: {
                case: _dice_change(self.scores[before][case], row) for case, row in self.scores[after].items()
            }
            for name, (after, before) in _COMPARISONS.items()
            if after in self.scores
        }
        return {
            "protocol": PROTOCOL,
            "stages": {stage: self._means(rows) for stage, rows in self.scores.items()},
            "changes": {name: self._means(rows) for name, rows in changes.items()},
            "cases": {
                case: {key: round(value, 4) for key, value in row.items()}
                for case, row in self.scores[FINAL].items()
            },
        }

    def _means(self, rows: dict[str, dict[str, float]]) -> dict[str, Any]:
        means = {}
        for key in dict.fromkeys(key for row in rows.values() for key in row):
            cases = [case for case in rows if key in rows[case]]
            means[key] = mean([rows[case][key] for case in cases], [self.patients[case] for case in cases])
        return means


def with_noise(study: PreparedStudy, share: float, rng: np.random.Generator) -> PreparedStudy:
    """Gaussian noise of `share` times each sequence's spread in the brain, z-scored again."""
    image, present = study.image.copy(), np.isin(SEQUENCES, study.sequences)
    noise = rng.standard_normal((np.count_nonzero(study.brain), len(SEQUENCES)), np.float32)
    image[study.brain] = (image[study.brain] + share * noise * present) / np.hypot(1, share)
    return replace(study, image=image)


def _scores(
    levels: np.ndarray, truth: np.ndarray, brain: np.ndarray, regions: list[str], in_full: bool
) -> dict[str, float]:
    scores = {}
    scored = [REGIONS.index(region) for region in regions]
    for level, region in zip(scored, regions, strict=True):
        scores[f"dice_{region}"] = overlap.dice(levels > level, truth > level)
        if in_full and (errors := overlap.boundary_errors_mm(levels > level, truth > level)):
            scores[f"hd95_mm_{region}"], scores[f"boundary_error_mm_{region}"] = errors
    if in_full and "whole" in regions:
        scores["f_value"] = scores["dice_whole"]
    if in_full and regions:
        predicted, reference = (np.searchsorted(scored, one[brain]) for one in (levels, truth))
        scores["rand_index"] = overlap.rand_index(predicted, reference)
        scores["variation_of_information_bits"] = overlap.variation_of_information(predicted, reference)
    return scores


def _dice_change(before: dict[str, float], after: dict[str, float]) -> dict[str, float]:
    return {
        key: after[key] - value for key, value in before.items() if key.startswith("dice") and key in after
    }
