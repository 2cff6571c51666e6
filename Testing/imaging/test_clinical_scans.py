"""Preparation of synthetic scans that are moved, uneven, turned, partial or not stripped."""

import numpy as np
import pytest
from benchmarks.degradation import degraded, raw_study
from scipy import ndimage

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.evaluate.overlap import dice
from brainrl.imaging.geometry import Box, Volume, rotation, transform_points, translation
from brainrl.imaging.preparing import extraction
from brainrl.imaging.preparing.motion import registered_to_mask
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.preparing.registration import align_to_template
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study

PLAIN_STEPS = ["1 mm resampling", "z-scoring inside the brain"]
CORNERS = Box.aligned((0, -18, 15), (90, 120, 70)).corners_ras_mm


def prepared(**volumes):
    return prepare(load_study(volumes))


def moved(volume, affine):
    return Volume(volume.array, affine @ volume.affine)


def largest_move_mm(affine):
    return np.linalg.norm(transform_points(affine, CORNERS) - CORNERS, axis=1).max()


@pytest.fixture(scope="module")
def coarse():
    return phantom_study(0, spacing_mm=2)[0]


def test_a_clean_study_with_a_huge_tumor_is_left_as_it_is():
    study = prepared(**phantom_study(0, [Box.aligned((-30, -15, 25), (70, 110, 75))], spacing_mm=2)[0])
    assert (study.steps, study.warnings, study.rightward_ras) == (PLAIN_STEPS, [], None)


def test_a_raw_study_is_outlined_on_its_own_grid(phantom):
    raw = raw_study({name: phantom[0][name] for name in ("t1ce", "flair")}, seed=1)
    result = jobs.segment(raw.volumes, keep_prepared=True)
    assert result.preprocessing[:2] == ["brain extraction", "rigid registration of flair to t1ce"]
    assert "N4" in result.preprocessing[3]
    assert result.labels.grid.matches(raw.volumes["t1ce"].grid)
    assert [result.side(finding.box) for finding in result.findings] == ["left"]
    truth = resample(raw.on_reference(Volume(phantom[1].array > 0, phantom[1].affine)), result.labels.grid)
    assert dice(result.labels.array > 0, truth.array > 0.5) > 0.8
    assert list(result.prepared) == ["brain mask", "t1ce", "flair"]
    mask = result.prepared["brain mask"]
    brain = resample(raw.on_reference(phantom[0]["t1"]), mask.grid, nearest=True)
    assert dice(mask.array > 0, brain.array > 0) > 0.92


def test_moves_are_undone_in_spite_of_thick_slices_and_bias(coarse):
    scan = degraded({name: coarse[name] for name in ("t1", "t2")}, seed=2)
    true_move = scan.moves["t2"] @ np.linalg.inv(scan.moves["t1"])
    assert largest_move_mm(true_move) > 5
    assert largest_move_mm(prepared(**scan.volumes).to_reference["t2"] @ true_move) < 1


def test_a_sequence_with_another_origin_is_brought_back(coarse):
    move = translation([140, -90, 60]) @ rotation([6, 0, -8])
    study = prepared(t1=coarse["t1"], t2=moved(coarse["t2"], move))
    assert largest_move_mm(study.to_reference["t2"] @ move) < 1


def test_one_mask_on_both_sequences_does_not_hide_a_move(coarse):
    t1, t2 = coarse["t1"], coarse["t2"]
    mask = ndimage.binary_erosion(t1.array > 0, iterations=5)
    shifted = np.roll(t2.array, 4, axis=1)
    study = prepared(t1=Volume(t1.array * mask, t1.affine), t2=Volume(shifted * mask, t2.affine))
    assert largest_move_mm(study.to_reference["t2"] @ translation([0, 8, 0])) < 1


def test_a_sequence_that_shows_other_anatomy_is_refused_or_with_one_outline_doubted(coarse):
    t1 = coarse["t1"]
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random(t1.array.shape), 1.5)
    t2 = Volume(texture * (t1.array > 0), t1.affine)
    with pytest.raises(InputError, match=r"t2 image.*not aligned"):
        prepared(t1=t1, t2=moved(t2, translation([10, 0, 0])))
    assert "same patient?" in prepared(t1=t1, t2=t2).warnings[0]


def test_a_strong_bias_field_is_removed_and_the_lesion_stays(coarse):
    flair = coarse["flair"]
    field = np.exp(np.linspace(-0.8, 0.8, flair.array.shape[0]))[:, None, None]
    even, study = prepared(flair=flair), prepared(flair=Volume(flair.array * field, flair.affine))
    assert "N4 bias correction of flair" in study.steps
    assert np.corrcoef(study.image[study.brain, 3], even.image[study.brain, 3])[0, 1] > 0.95


def test_a_bias_field_is_removed_from_a_brain_full_of_holes(coarse):
    flair = coarse["flair"]
    holed = flair.array * (np.indices(flair.array.shape) % 2).any(axis=0)
    field = np.exp(np.linspace(-0.8, 0.8, len(holed)))[:, None, None]
    even, study = (prepared(flair=Volume(one, flair.affine)) for one in (holed, holed * field))
    assert "N4 bias correction of flair" in study.steps
    assert np.corrcoef(study.image[study.brain, 3], even.image[study.brain, 3])[0, 1] > 0.95


def test_sequences_that_do_not_match_are_not_measured_together(coarse):
    t1 = coarse["t1"]
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random(t1.array.shape), 1.5)
    t2 = Volume(texture * (t1.array > 0), translation([10, 0, 0]) @ t1.affine)
    with pytest.raises(InputError, match=r"t2 image.*not aligned"):
        registered_to_mask(load_study({"t1": t1, "t2": t2}), Volume(t1.array > 0, t1.affine))


@pytest.mark.parametrize("turn_degrees", [(0, 0, 40), (0, -40, 0), (30, 20, -20)])
def test_a_turned_head_is_set_upright_and_keeps_its_sides(coarse, turn_degrees):
    turn, flair = rotation(turn_degrees), coarse["flair"]
    grid = flair.grid.crop(flair.grid.bounds + np.array([[-12], [12]]))
    study = prepared(flair=resample(moved(flair, turn), grid))
    assert "alignment to the common space" in study.steps
    assert np.allclose(study.grid.affine[:3, :3], turn[:3, :3], atol=0.06)
    assert np.allclose(study.rightward_ras, turn[:3, 0], atol=0.06)
    assert study.image[(*study.grid.to_ijk(turn[:3, :3] @ DEMO_LESION.center_ras_mm).astype(int), 3)] > 1


def test_sides_follow_the_head_and_not_the_scanner():
    lesion, turn = Box.aligned((-18, 42, 18), (24, 28, 24)), rotation([0, 0, -35])
    volumes = phantom_study(0, [lesion], ("t1ce", "flair"), spacing_mm=2)[0]
    result = jobs.localize({name: moved(volume, turn) for name, volume in volumes.items()})
    box = result.findings[0].box
    assert box.center_ras_mm[0] > result.midline_ras_mm[0] + 10
    assert (result.side(box), result.preprocessing) == ("left", PLAIN_STEPS)


def test_a_partial_field_of_view_is_registered_and_used_where_it_reaches(coarse):
    flair, move = coarse["flair"], translation([4, -3, 2]) @ rotation([0, 0, 4])
    slab = Volume(flair.array[:, :, 40:62], move @ flair.affine @ translation([0, 0, 40]))
    study = prepared(t1ce=coarse["t1ce"], flair=slab)
    assert largest_move_mm(study.to_reference["flair"] @ move) < 1.5
    assert "flair image covers only" in study.warnings[0]
    # As the reference, the slab stays where it is, and the whole image comes to it.
    study = prepared(t1ce=slab, t2=coarse["t2"])
    assert largest_move_mm(np.linalg.inv(move) @ study.to_reference["t2"]) < 1.5
    assert study.center_ras_mm == pytest.approx(transform_points(move, [0, -21, 10]), abs=4)


@pytest.fixture(scope="module")
def head(coarse):
    t1 = coarse["t1"]
    return Volume(t1.array + np.random.default_rng(0).integers(1, 30, t1.array.shape), t1.affine)


def test_the_users_mask_replaces_extraction(phantom, head, monkeypatch):
    monkeypatch.delattr(extraction, "_extracted")
    mask = phantom[0]["t1"]
    study = prepared(t1=head, brain_mask=mask)
    assert study.steps[0] == "the user's brain mask"
    assert dice(study.brain, resample(mask, study.grid, nearest=True).array > 0) > 0.97
    for wrong, cause in ((moved(mask, translation([400, 0, 0])), "outside"), (phantom[1], "not the volume")):
        with pytest.raises(InputError, match=cause):
            prepared(t1=head, brain_mask=wrong)


def test_a_computed_mask_is_widened_and_checked(coarse, head, monkeypatch):
    brain = Volume(coarse["t1"].array > 0, head.affine)
    monkeypatch.setattr(extraction, "_extracted", lambda volume: brain)
    study = prepared(t1=head)
    depth_mm = ndimage.distance_transform_edt(study.volumes()["brain mask"].array == 0)
    assert study.brain[depth_mm <= 3].mean() > 0.999
    assert depth_mm[study.brain].max() < 3.5
    radius = np.linalg.norm(np.indices(head.array.shape).T - (50, 58, 47), axis=-1).T
    answers = iter([Volume((radius > 29) & (radius < 40), head.affine), brain, None])
    monkeypatch.setattr(extraction, "_extracted", lambda volume: next(answers))
    t1ce = Volume(head.array - coarse["t1"].array + coarse["t1ce"].array, head.affine)
    assert np.array_equal(prepared(t1ce=t1ce, t1=head).brain, study.brain)
    with pytest.raises(InputError, match="no plausible brain"):
        prepared(t1=head)


def test_alignment_to_the_template_finds_an_affine_and_tells_a_t1(coarse):
    affine = translation([90, -120, 40]) @ rotation([20, -15, 18]) @ np.diag([0.85, 0.95, 0.9, 1])
    t1, t2 = (moved(coarse[name], affine) for name in ("t1", "t2"))
    brain = Volume(t1.array > 0, t1.affine)
    alignment = align_to_template(t1, brain)
    assert largest_move_mm(alignment.to_template @ affine) < 1.5
    assert alignment.similarity > 0.6 > 0 > align_to_template(t2, brain).similarity


@pytest.mark.parametrize("turn_degrees", [(90, 0, 0), (0, 0, -90)])
def test_a_head_at_a_right_angle_is_set_upright_and_meets_the_template(coarse, turn_degrees):
    turn = rotation(turn_degrees)
    study = prepared(t1=moved(coarse["t1"], turn))
    assert np.allclose(study.grid.affine[:3, :3], turn[:3, :3], atol=0.06)
    assert study.center_ras_mm is not None and not study.warnings
    image, brain = (Volume(one, study.grid.affine) for one in (study.image[..., 0], study.brain))
    assert largest_move_mm(align_to_template(image, brain).to_template @ turn) < 2


@pytest.mark.parametrize("signs", [(-1, -1, 1), (1, 1, -1)])
def test_a_header_that_has_the_head_back_to_front_or_upside_down_gives_no_sides(coarse, signs):
    study = prepared(flair=moved(coarse["flair"], np.diag([*signs, 1])))
    assert study.center_ras_mm is None and "left and right are unknown" in study.warnings[0]
