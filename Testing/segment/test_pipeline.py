"""The rules around the agent, with agents whose opinion is the same everywhere."""

import numpy as np

from brainrl.evaluate.overlap import dice
from brainrl.imaging.geometry import Box, Grid
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.sequences import SEQUENCES
from brainrl.segment.agent import Refiner
from brainrl.segment.pipeline import SegmentationPipeline, cleaned
from brainrl.segment.prompts import prompt_from_boxes, prompt_from_findings
from brainrl.segment.settings import PipelineSettings
from brainrl.targets.tumor import TUMOR

GRID = Grid((61, 37, 35), np.eye(4))
BALL = np.linalg.norm(np.moveaxis(np.indices(GRID.shape), 0, -1) - (16, 18, 17), axis=-1) < 9
ELSEWHERE = np.roll(BALL, 30, axis=0)
AROUND, HALF = Box.aligned((16, 18, 17), (21, 21, 21)), Box.aligned((11, 18, 17), (11, 21, 21))


def study(noise=0.05):
    image = 3 * BALL[..., None] + np.random.default_rng(0).normal(0, noise, (*GRID.shape, 4))
    return PreparedStudy(image.astype(np.float32), np.ones(GRID.shape, bool), GRID, SEQUENCES)


def outline(prompt, seen, opinion=0.0, noise=0.05, **chain):
    agent = Refiner([16, 16, 16])
    agent.head.bias.data.fill_(opinion)
    evidence = np.array([seen, seen & False, seen & False], np.float32)
    return SegmentationPipeline(TUMOR, agent, PipelineSettings(**chain)).outline(
        study(noise), evidence, prompt
    )


def drawn(box):
    return prompt_from_boxes([box], study(), GRID)


def test_a_tumor_may_pass_a_findings_box_but_not_a_drawn_one():
    found = outline(prompt_from_findings([HALF], GRID), BALL | ELSEWHERE)
    np.testing.assert_array_equal(found.final, BALL)
    confined = outline(drawn(HALF), BALL | ELSEWHERE)
    np.testing.assert_array_equal(confined.final, BALL & (np.indices(GRID.shape)[0] <= 16))


def test_a_finding_keeps_a_mask_where_a_drawn_box_may_come_out_empty():
    found = outline(prompt_from_findings([AROUND], GRID), BALL, opinion=-20)
    assert not found.last.any()
    np.testing.assert_array_equal(found.final, BALL)
    assert not outline(drawn(AROUND), BALL, opinion=-20).final.any()


def test_a_box_with_no_evidence_starts_from_wavelets_and_says_so():
    result = outline(drawn(AROUND), ELSEWHERE)
    assert (result.start_names, result.without_evidence) == (["wavelet segmentation"], True)
    np.testing.assert_array_equal(result.final > 0, BALL)


def test_the_baseline_gets_the_chains_clean_up():
    levels = BALL * np.uint8(2)
    marred = levels.copy()
    marred[16, 18, 15:19], marred[50, 5, 5:9] = 3, 1
    np.testing.assert_array_equal(cleaned(marred, PipelineSettings()), levels)


def test_denoising_helps_the_wavelet_start_in_heavy_noise():
    plain, denoised = (
        outline(drawn(AROUND), BALL, noise=3, start="wavelet", denoise=denoise) for denoise in (False, True)
    )
    assert (plain.denoised, denoised.denoised) == ([], list(SEQUENCES))
    assert dice(denoised.start > 0, BALL) > dice(plain.start > 0, BALL) + 0.05
