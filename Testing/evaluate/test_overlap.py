import numpy as np
import pytest
from skimage.metrics import variation_of_information
from sklearn.metrics import rand_score

from brainrl.evaluate import overlap


def cube(low, high):
    mask = np.zeros((30, 30, 30), bool)
    mask[low:high, 5:25, 5:25] = True
    return mask


def test_dice_and_distances_of_a_shortened_block():
    assert overlap.dice(cube(5, 25), cube(5, 20)) == pytest.approx(2 * 15 / 35)
    hd95, mean = overlap.boundary_errors_mm(cube(5, 25), cube(5, 20))
    assert hd95 == 5
    assert 0.5 < mean < 1.5
    assert overlap.boundary_errors_mm(cube(5, 20), cube(5, 25)) == (hd95, pytest.approx(mean))


def test_empty_masks():
    empty = cube(0, 0)
    assert (overlap.dice(empty, empty), overlap.boundary_errors_mm(empty, empty)) == (1, (0, 0))
    assert (overlap.dice(empty, cube(5, 9)), overlap.boundary_errors_mm(empty, cube(5, 9))) == (0, None)


def test_rand_index_and_information_loss_match_the_libraries():
    rng = np.random.default_rng(0)
    reference = rng.integers(0, 4, 2000)
    labels = np.where(rng.random(2000) < 0.8, reference, 0)
    assert overlap.rand_index(labels, reference) == pytest.approx(rand_score(labels, reference))
    expected = variation_of_information(labels, reference).sum()
    assert overlap.variation_of_information(labels, reference) == pytest.approx(expected)
