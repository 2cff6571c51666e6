import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orientations import axis_orders, flips, random_volume, restored
from scipy import ndimage

from brainrl.imaging.geometry import Grid, Volume, bounds_iou, mask_bounds, rotation, translation
from brainrl.imaging.resample import resample

seeds = st.integers(0, 10_000)


@given(seeds)
def test_bounds_survive_a_trip_through_ras(seed):
    grid = random_volume(seed).grid
    bounds = np.array([[1, 0, 2], [3, 4, 3]])
    assert np.allclose(grid.bounds_of(grid.box(bounds)), bounds)


def test_a_box_encloses_whole_voxels():
    box = Grid((9, 9, 9), np.diag([-2.0, 1, 3, 1])).box(np.array([[1, 1, 1], [3, 2, 4]]))
    assert box.center_ras_mm.tolist() == [-3, 1, 6]
    assert box.size_mm.tolist() == [4, 1, 9]


@given(seeds, axis_orders, flips)
def test_every_storage_order_gives_one_isotropic_image(seed, order, flipped):
    volume = random_volume(seed)
    other = restored(volume, order, flipped)
    grid = volume.grid.isotropic()
    assert grid.matches(other.grid.isotropic())
    assert np.allclose(grid.spacing_mm, 1)
    assert (np.diag(grid.affine) > 0).all()
    assert np.allclose(resample(volume, grid).array, resample(other, grid).array, atol=0.05)


@given(seeds, axis_orders, flips)
def test_reordering_is_exact_and_pads_with_zeros(seed, order, flipped):
    volume = random_volume(seed)
    larger = volume.grid.crop(np.array([[-2, 1, 0], np.add(volume.array.shape, [1, 0, 3])]))
    result = resample(restored(volume, order, flipped), larger, nearest=True).array
    assert np.array_equal(result, np.pad(volume.array[:, 1:], [(2, 1), (0, 0), (0, 3)]))


@given(seeds)
def test_interpolation_keeps_values_at_their_place_in_the_patient(seed):
    affine = random_volume(seed).affine @ np.diag([1.5, 1.5, 1.5, 1])
    source = Grid((12, 12, 12), affine)
    rightward = source.to_ras_mm(np.moveaxis(np.indices(source.shape), 0, -1))[..., 0]
    target = Grid((3, 3, 3), translation(source.to_ras_mm([5.3, 5.3, 5.3]) - 1))
    expected = target.to_ras_mm(np.moveaxis(np.indices(target.shape), 0, -1))[..., 0]
    assert np.allclose(resample(Volume(rightward, affine), target).array, expected, atol=0.02)


@given(seeds, axis_orders, flips)
def test_parallel_grids_give_what_interpolating_in_three_dimensions_gives(seed, order, flipped):
    volume, rng = random_volume(seed), np.random.default_rng(seed)
    affine = volume.affine @ translation(rng.uniform(-2, 2, 3)) @ np.diag([*rng.uniform(0.4, 1.4, 3), 1])
    grid = restored(Volume(np.zeros((7, 8, 9)), affine), order, flipped).grid
    points_ijk = volume.grid.to_ijk(grid.to_ras_mm(np.moveaxis(np.indices(grid.shape), 0, -1)))
    inside = ((points_ijk > -0.5) & (points_ijk + 0.5 < volume.array.shape)).all(axis=-1)
    for degree in (0, 1):
        places = np.moveaxis(points_ijk, -1, 0)
        expected = ndimage.map_coordinates(volume.array, places, float, degree, "nearest") * inside
        assert np.allclose(resample(volume, grid, nearest=degree == 0).array, expected, atol=0.01)


@pytest.mark.parametrize("turn_degrees", [0, 10])
def test_a_coarser_grid_gets_means_and_no_stripes(turn_degrees):
    stripes = Volume(np.indices((60, 60, 60))[0] % 2 * 100, np.diag([0.3, 0.3, 0.3, 1]))
    grid = Grid((6, 6, 6), translation([6, 6, 6]) @ rotation([0, 0, turn_degrees]) @ np.diag([1.2] * 3 + [1]))
    # A mean over four to five stripes is off by a tenth at most; a mere sample would be 0 or 100.
    assert np.allclose(resample(stripes, grid).array, 50, atol=10)


def test_a_grid_elsewhere_gets_zeros():
    assert not resample(random_volume(0), Grid((4, 4, 4), translation([900, 0, 0]))).array.any()


def test_mask_bounds_and_iou():
    mask = np.zeros((6, 6), bool)
    mask[1, 2] = mask[4, 3] = True
    assert mask_bounds(mask).tolist() == [[1, 2], [5, 4]]
    assert bounds_iou(mask_bounds(mask), np.array([[3, 2], [7, 4]])) == pytest.approx(1 / 3)
    assert bounds_iou(mask_bounds(mask), np.array([[5, 4], [7, 6]])) == 0
