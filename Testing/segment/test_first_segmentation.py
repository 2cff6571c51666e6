import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrl.evaluate.overlap import dice
from brainrl.imaging.geometry import as_slices
from brainrl.imaging.sequences import SEQUENCES
from brainrl.papers.markov import first_segmentation, minimize_energy
from brainrl.papers.wavelet_features import wavelet_features
from brainrl.segment.pipeline import without_stray_enhancement
from brainrl.segment.rough import rough_mask
from brainrl.segment.windows import pieces_touching, windows_around

RADIUS = np.linalg.norm(np.indices((48, 48, 48)) - 23.5, axis=0)
DEPTH = np.select([RADIUS < 6, RADIUS < 10, RADIUS < 16], [2, 3, 1])
BRAIN = np.ones(DEPTH.shape, bool)
BOX = np.pad(np.ones((34, 34, 34), bool), 7)


def ring_lesion():
    """Synthetic z-scores of healthy tissue, edema, necrosis and enhancing tumor."""
    means = np.array([(0, 0, 0, 0), (-0.5, 0, 1.5, 2.5), (-1.5, -1.2, 3, 1), (-0.5, 3, 1, 2)])
    return (means[DEPTH] + np.random.default_rng(0).normal(0, 0.4, (*DEPTH.shape, 4))).astype(np.float32)


def test_finds_the_parts_of_a_ring_lesion():
    levels = first_segmentation(ring_lesion(), BRAIN, BOX, SEQUENCES)
    assert min(dice(levels > level, level < DEPTH) for level in range(3)) > 0.9


def test_names_no_parts_without_contrast():
    levels = first_segmentation(ring_lesion(), BRAIN, BOX, ("flair",))
    assert dice(levels > 0, DEPTH > 0) > 0.9
    assert not (levels == 3).any()


@pytest.mark.parametrize("box", [BOX, BRAIN, ~BRAIN])
def test_finds_nothing_where_nothing_stands_out(box):
    image = np.random.default_rng(0).standard_normal((*DEPTH.shape, 4), np.float32)
    assert not first_segmentation(image, BRAIN, box, SEQUENCES).any()


def test_energy_tells_textures_of_equal_brightness_apart():
    image = np.random.default_rng(0).standard_normal((*DEPTH.shape, 1), np.float32)
    image[24:] *= 0.3
    finest = wavelet_features(image, BRAIN)[..., 1]
    assert finest[:20].min() > finest[28:].max()


def test_the_field_lowers_the_total_energy_and_mends_noisy_labels():
    energy = (
        np.square(ring_lesion()[..., 3] * 2 - np.array([0, 5]).reshape(2, 1, 1, 1)).astype(np.float32) / 8
    )
    energy += np.random.default_rng(1).normal(0, 1.5, energy.shape).astype(np.float32)

    def total(labels):
        unlike = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(3))
        return np.take_along_axis(energy, labels[None].astype(int), 0).sum() + unlike

    alone, together = energy.argmin(axis=0), minimize_energy(energy, 1.0)
    assert total(together) < total(alone)
    assert dice(together > 0, DEPTH > 0) > dice(alone > 0, DEPTH > 0) + 0.1


def test_rough_masks_are_rough_but_on_the_lesion():
    scores = [dice(rough_mask(DEPTH > 0, np.random.default_rng(seed)), DEPTH > 0) for seed in range(8)]
    assert 0.5 < min(scores) < max(scores) < 0.92


@given(st.lists(st.tuples(st.integers(0, 89), st.integers(0, 59), st.integers(0, 4)), max_size=6))
def test_windows_cover_every_piece_once_and_stay_inside(points):
    mask, covered = np.zeros((90, 60, 5), bool), np.zeros((90, 60, 5), int)
    for point in points:
        mask[point] = True
    for window in windows_around(mask, 8):
        assert (window[0] >= 0).all()
        assert (window[1] <= mask.shape).all()
        covered[as_slices(window)] += 1
    assert (covered[mask] == 1).all()
    assert covered.max() <= 1


def test_specks_and_untouched_pieces_go():
    mask = np.zeros((20, 4, 4), bool)
    mask[0:5], mask[8, 0, 0], mask[12:] = True, True, True
    seed = np.indices(mask.shape)[0] < 10
    assert pieces_touching(mask, seed, 30).sum() == 5 * 16
    assert pieces_touching(mask, seed).sum() == 5 * 16 + 1


def test_a_trace_of_enhancement_goes_but_a_small_enhancing_lesion_stays():
    levels = (RADIUS < 16).astype(np.uint8)
    levels[22:25, 22:25, 22:25] = levels[:3, :3, :3] = 3
    tidied = without_stray_enhancement(levels, 250)
    assert (tidied[23, 23, 23], tidied[1, 1, 1]) == (2, 3)
