import numpy as np
import pytest
from nibabel import orientations
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import denoise_wavelet

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Volume
from brainrl.papers import volume_denoising
from brainrl.papers.denoise import denoise, noise_sigma

SIGMA = 12.0


def tissue(shape=(44, 51, 38)):
    """Synthetic folds of three tissues."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape), 3)
    return ndimage.gaussian_filter(
        np.array([20.0, 70, 110])[np.digitize(field / field.std(), [-0.7, 0.3])], 0.6
    )


def noisy(clean, kind="rician"):
    real, imaginary = np.random.default_rng(1).normal(0, SIGMA, (2, *clean.shape))
    return np.hypot(clean + real, imaginary) if kind == "rician" else clean + real


def psnr(clean, image):
    return peak_signal_noise_ratio(clean, image.astype(float), data_range=np.ptp(clean))


def denoised(array, affine=None):
    return jobs.denoise(Volume(array, np.eye(4) if affine is None else affine)).volume.array


@pytest.mark.parametrize("kind", ["gaussian", "rician"])
@pytest.mark.parametrize("wavelet", ["db1", "sym4"])
def test_gains_more_than_scikit_image(kind, wavelet):
    clean = tissue()
    image = noisy(clean, kind)
    ours = psnr(clean, denoised(image))
    assert ours > psnr(clean, image) + 5
    assert ours > psnr(clean, denoise_wavelet(image, sigma=SIGMA, wavelet=wavelet)) + 1


@pytest.mark.parametrize("kind", ["gaussian", "rician"])
def test_gains_more_than_scikit_image_on_an_original_scan(real_data, kind):
    scan = read_volume(next((real_data / "original").glob("*/*_flair.nii*"))).array[85:155, 80:170, 60:110]
    clean = scan * (5 * SIGMA / scan.std())
    image = noisy(clean, kind)
    assert psnr(clean, denoised(image)) > psnr(clean, denoise_wavelet(image, sigma=SIGMA, wavelet="sym4"))


def test_noise_is_estimated_from_the_head_and_not_from_the_air():
    image = noisy(np.pad(tissue() + 60, 14))
    assert jobs.denoise(Volume(image, np.eye(4))).noise_sigma == pytest.approx(SIGMA, rel=0.08)


def test_rician_bias_is_taken_out_of_dark_tissue():
    image = noisy(np.full((32, 32, 32), 1.5 * SIGMA))
    assert image.mean() > 1.8 * SIGMA
    result = jobs.denoise(Volume(image, np.eye(4)), sigma=SIGMA).volume.array
    assert result.mean() == pytest.approx(1.5 * SIGMA, rel=0.03)


def test_a_clean_image_is_left_alone():
    clean = tissue()
    assert psnr(clean, denoise(clean, noise_sigma(clean, clean > 0))) > 45


@pytest.mark.parametrize("codes", ["LPS", "SRA", "PIL"])
def test_storage_order_does_not_matter(codes):
    image, affine = noisy(tissue((21, 26, 9))), np.diag([1.0, 1, 4, 1])
    change = orientations.ornt_transform(orientations.axcodes2ornt("RAS"), orientations.axcodes2ornt(codes))
    turned = orientations.apply_orientation(image, change)
    result = denoised(turned, affine @ orientations.inv_ornt_aff(change, image.shape))
    np.testing.assert_allclose(
        result, orientations.apply_orientation(denoised(image, affine), change), atol=1e-3
    )


def test_thick_slices_do_not_leak_into_each_other():
    image, affine = noisy(tissue((40, 40, 9))), np.diag([1.0, 1, 6, 1])
    changed = image.copy()
    changed[..., 4] += 300
    first, second = (jobs.denoise(Volume(one, affine), sigma=SIGMA).volume.array for one in (image, changed))
    np.testing.assert_array_equal(first[..., 3], second[..., 3])


def test_tiles_leave_no_seam(monkeypatch):
    image = noisy(tissue((72, 24, 24)))
    whole = denoised(image)
    monkeypatch.setattr(volume_denoising, "_TILE", 32)
    assert np.abs(denoised(image) - whole).max() < 0.1 * SIGMA


def test_background_stays_as_it_was():
    image = np.pad(noisy(tissue((20, 20, 20))), 3)
    image[0, 0, 0] = np.nan
    result = denoised(image)
    assert np.isnan(result).sum() == 1
    assert not result[image == 0].any()


def test_the_file_is_written_in_place_and_never_over_the_input(tmp_path):
    volume = Volume(noisy(tissue((20, 20, 1))).astype(np.int16), np.diag([-2.0, 2, 2, 1]))
    write_volume(volume, tmp_path / "scan.nii")
    result = jobs.denoise(tmp_path / "scan.nii", tmp_path / "clean.nii.gz")
    written = read_volume(tmp_path / "clean.nii.gz")
    assert written.grid.matches(volume.grid)
    np.testing.assert_array_equal(written.array, result.volume.array)
    with pytest.raises(InputError, match="would replace"):
        jobs.denoise(tmp_path / "scan.nii", tmp_path / "scan.nii")
    np.testing.assert_array_equal(read_volume(tmp_path / "scan.nii").array, volume.array)


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        (np.zeros((8, 8, 8)), {}, "empty"),
        (np.eye(8)[None], {"sigma": -1.0}, "positive"),
        (np.eye(8)[None], {"out": "clean.png"}, "nii"),
    ],
)
def test_bad_input_is_named(array, options, cause):
    with pytest.raises(InputError, match=cause):
        jobs.denoise(Volume(array, np.eye(4)), **options)
