import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainrl.papers import dtcwt


@given(st.lists(st.integers(1, 23), min_size=1, max_size=3), st.integers(1, 4))
def test_any_size_is_reconstructed(shape, levels):
    image = torch.from_numpy(np.random.default_rng(0).standard_normal(shape))
    torch.testing.assert_close(dtcwt.inverse(dtcwt.transform(image, levels)), image, atol=1e-6, rtol=0)


def test_there_are_6_directions_in_2d_and_28_in_3d():
    assert dtcwt.transform(torch.zeros(16, 32), 2).details[1].shape == (3, 2, 2, 4, 8)
    assert dtcwt.transform(torch.zeros(16, 16, 13), 2).details[0].shape == (7, 4, 2, 8, 8, 8)


@pytest.mark.parametrize("level", range(4))
def test_energy_barely_changes_with_a_shift_where_a_plain_wavelet_swings(level):
    edges = [(np.arange(256) >= 120 + shift).astype(float) for shift in range(16)]
    dual = [dtcwt.transform(torch.from_numpy(edge), 4).details[level].square().sum() for edge in edges]
    plain = [np.square(pywt.wavedec(edge, "db7", level=4)[-1 - level]).sum() for edge in edges]
    assert np.std(dual) / np.mean(dual) < 0.12
    if level:  # One level of an edge, mirrored, has the same energy in any wavelet.
        assert np.std(plain) / np.mean(plain) > 0.3


@pytest.mark.parametrize("level", range(3))
@pytest.mark.parametrize(("band", "slope"), [(0, (0.3, 1)), (1, (1, 0.3)), (2, (1, 1))])
def test_each_direction_means_the_same_at_every_level(level, band, slope):
    i, j = np.indices((96, 96)) * 0.7 * np.pi / 2**level
    for direction, sign in enumerate((1, -1)):
        stripes = torch.from_numpy(np.cos(slope[0] * i + sign * slope[1] * j))
        energy = dtcwt.transform(stripes, 3).details[level].square().sum(dim=(2, 3, 4))
        assert divmod(int(energy.argmax()), 2) == (band, direction)


def test_noise_power_is_what_white_noise_leaves_in_each_band():
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal((512, 512), np.float32))
    for level, detail in enumerate(dtcwt.transform(noise, 3).details):
        measured = detail.square().flatten(1).mean(dim=1)
        torch.testing.assert_close(measured, dtcwt.noise_power(2, level), rtol=0.06, atol=0)
