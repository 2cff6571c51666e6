from pathlib import Path

import numpy as np
import pytest
from orientations import restored

from brainrl.errors import InputError
from brainrl.imaging.cases import Case, split_by_patient
from brainrl.imaging.datasets import labels_on
from brainrl.imaging.geometry import Volume, as_slices, bounds_size, translation
from brainrl.imaging.labels import BRAIN, CORE, WHOLE, components, region_masks, tissue_levels
from brainrl.imaging.preparing.brain import foreground, has_skull
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.lesions import donor_from, implant
from brainrl.imaging.synthetic.phantom import phantom_study


def prepared(**volumes):
    return prepare(load_study(volumes))


def test_sequences_are_z_scored_inside_the_brain_and_missing_ones_are_zero(phantom):
    study = prepared(flair=phantom[0]["flair"])
    inside = study.image[study.brain, 3]
    assert (inside.mean(), inside.std()) == pytest.approx((0, 1), abs=0.01)
    assert not study.image[~study.brain].any()
    assert not study.image[..., :3].any()


@pytest.mark.parametrize(
    "rescale",
    [lambda a: a / a.max(), lambda a: (a - 300.0) / 70, lambda a: np.where(a > 0, a, np.nan)],
    ids=["0 to 1", "shifted background", "NaN background"],
)
def test_the_intensity_range_does_not_matter(phantom, rescale):
    t1 = phantom[0]["t1"]
    assert np.allclose(
        prepared(t1=Volume(rescale(t1.array), t1.affine)).image, prepared(t1=t1).image, atol=1e-3
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (np.zeros_like, "empty"),
        (lambda a: np.full(a.shape, np.nan), "empty"),
        (lambda a: np.full_like(a, 7), "constant"),
        (lambda a: (a > 0).astype(np.uint8), "mask"),
        (lambda a: a[:, :, 90:91], "one slice"),
        (lambda a: a * (np.arange(a.shape[2]) % 6 > 0), "slices are missing"),
        (lambda a: a * (np.arange(len(a)) != 90)[:, None, None], "missing, 1 within"),
        (lambda a: np.random.default_rng(0).random(a.shape, np.float32), "noise"),
        (lambda a: np.where(a > 0, a // 12, -1000), "CT"),
    ],
)
def test_what_is_no_brain_mri_is_refused(phantom, spoil, cause):
    t1 = phantom[0]["t1"]
    with pytest.raises(InputError, match=f"t1 image.*{cause}"):
        prepared(t1=Volume(spoil(t1.array), t1.affine))


@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.s_[45, 60, 45], 1e6),
        (np.s_[46, 61, 44], -1e30),
        (np.s_[1, 1, 2], 1e6),
        (np.s_[44:46, 60:62, 40], 3e5),
    ],
)
def test_hot_voxels_change_nothing_else(where, value):
    flair = phantom_study(0, spacing_mm=2)[0]["flair"]
    array = flair.array.astype(np.float32)
    array[where] = value
    clean, study = prepared(flair=flair), prepared(flair=Volume(array, flair.affine))
    assert study.steps == ["repair of extreme voxels in flair", *clean.steps]
    assert np.count_nonzero(np.abs(study.image - clean.image) > 0.01) < 200
    assert (array[where] == np.float32(value)).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_that_overflow_are_refused_and_not_passed_on_as_nan():
    flair = phantom_study(0, spacing_mm=2)[0]["flair"]
    with pytest.raises(InputError, match="too large"):
        prepared(flair=Volume(flair.array * np.float32(1e30), flair.affine))


@pytest.mark.parametrize(
    "again",
    [
        lambda one: one,
        lambda one: restored(one, (2, 0, 1), (True, False, False)),
        lambda one: Volume(np.rint(one.array * (255 / one.array.max())).astype(np.uint8), one.affine),
        lambda one: Volume(one.array, translation([30, 0, 0]) @ one.affine),
    ],
    ids=["as it is", "reordered", "in 8 bits", "moved"],
)
def test_one_image_is_refused_as_two_sequences(phantom, again):
    t1 = phantom[0]["t1"]
    with pytest.raises(InputError, match="one image is given as two sequences, both t1 and t1ce"):
        prepared(t1=t1, flair=phantom[0]["flair"], t1ce=again(t1))


def test_a_second_scan_in_which_nothing_enhances_is_another_image():
    assert prepared(**phantom_study(0, [], ("t1", "t1ce"), spacing_mm=2)[0]).sequences == ("t1", "t1ce")


def test_enhancing_tumor_is_label_3_or_4():
    masks = region_masks(np.arange(5))
    assert [np.flatnonzero(mask).tolist() for mask in masks.values()] == [[1, 2, 3, 4], [1, 3, 4], [3, 4]]


def test_voxels_that_touch_at_a_corner_are_one_lesion():
    mask = np.zeros((8, 8, 8), bool)
    mask[1, 1, 1] = mask[5, 5, 5] = mask[6, 6, 6] = True
    assert [one.bounds.tolist() for one in components(mask)] == [[[5] * 3, [7] * 3], [[1] * 3, [2] * 3]]


def test_one_patients_visits_stay_on_one_side_of_the_split():
    names = [f"sub-{n}_ses-{visit}" for n in range(10) for visit in "ab"]
    names += [f"BraTS-GLI-0000{n}-00{visit}" for n in range(10) for visit in range(2)]
    training, validation = split_by_patient([Case(name, Path(name)) for name in names])
    assert (len(training), len(validation)) == (34, 6)
    assert not {case.patient for case in training} & {case.patient for case in validation}
    assert len({case.patient for case in training + validation}) == 20


def test_a_synthetic_lesion_changes_healthy_tissue_only(phantom):
    study = prepared(**phantom[0])
    tissue = tissue_levels(labels_on(phantom[1], study.grid, "labels"), study.brain)
    image, before = study.image.copy(), tissue.copy()
    donor = donor_from(image, tissue, study.sequences, CORE)
    bounds = implant(image, tissue, donor, 8, np.random.default_rng(0))
    assert bounds_size(bounds).max() == 8
    assert len(components(tissue >= WHOLE)) == 2
    assert (before[tissue != before] == BRAIN).all()
    assert image[tissue != before, 1].mean() > study.image[tissue != before, 1].mean() + 1
    image[as_slices(bounds)] = study.image[as_slices(bounds)]
    assert np.array_equal(image, study.image)


def test_a_slab_as_reference_does_not_hide_the_rest_of_the_brain(phantom):
    t1ce, flair = phantom[0]["t1ce"], phantom[0]["flair"]
    study = prepared(t1ce=Volume(t1ce.array[:, :, :80], t1ce.affine), flair=flair)
    assert np.array_equal(study.image[..., 3], prepared(flair=flair).image[..., 3])
    assert "t1ce image covers only" in study.warnings[0]


def test_half_a_brain_has_no_known_center(phantom):
    t1 = phantom[0]["t1"]
    assert prepared(t1=t1).center_ras_mm[0] == pytest.approx(0, abs=1)
    half = prepared(t1=Volume(t1.array[:115], t1.affine))
    assert (half.center_ras_mm, half.warnings) == (None, ["The images show only part of the brain."])


def test_a_small_head_is_told_from_a_brain_by_its_bone():
    radius = np.linalg.norm(np.indices((70, 70, 70)) - 35, axis=0) * 2
    for layers, expected in (([300, 60, 500], True), ([300, 250, 100], False), ([300, 400, 900], True)):
        head = Volume(np.select([radius < 52, radius < 59, radius < 65], layers), np.diag([2, 2, 2, 1]))
        assert has_skull(head, foreground(head), "t1") == expected
