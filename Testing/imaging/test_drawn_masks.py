"""A user's mask follows the sequence that it was drawn on, and is measured on sequences that moved."""

import numpy as np
import pytest

from brainrl import jobs
from brainrl.evaluate.overlap import dice
from brainrl.imaging.geometry import Volume, rotation, translation
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.motion import registered_to_mask
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.resample import resample, trimmed
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.phantom import phantom_study

MOVE = translation([11, -13, 9]) @ rotation([0, 0, 5])


def moved(volume):
    return Volume(volume.array, MOVE @ volume.affine)


@pytest.fixture(scope="module")
def still():
    return phantom_study(0, sequences=("t1ce", "flair"), spacing_mm=2)


@pytest.fixture(scope="module")
def volumes(still):
    return {"t1ce": still[0]["t1ce"], "flair": moved(still[0]["flair"])}


def test_a_mask_is_told_by_its_voxels_even_if_cropped_or_stored_otherwise(still, volumes):
    part = trimmed(moved(still[1]))
    assert drawn_on(Volume(part.array.T, part.affine[:, [2, 1, 0, 3]]), volumes) == "flair"
    assert drawn_on(resample(part, part.grid.isotropic(), nearest=True), volumes) == "t1ce"
    assert drawn_on(still[1], still[0]) == "t1ce"


def test_a_brain_mask_follows_its_sequence(still, volumes):
    study = prepare(load_study(volumes | {"brain_mask": volumes["flair"]}))
    assert dice(study.brain, resample(volumes["t1ce"], study.grid, nearest=True).array > 0) > 0.97


def test_a_painted_mask_follows_its_sequence(still, volumes):
    lesion = Volume(still[1].array > 0, still[1].affine)
    assert dice(jobs.segment(volumes, mask=moved(lesion)).labels.array > 0, lesion.array) > 0.85


def test_grade_is_measured_where_a_mask_from_another_sequence_belongs(still, volumes):
    expected = jobs.classify_study("grade", still[0], mask=still[1]).probabilities
    found = jobs.classify_study("grade", volumes, mask=moved(still[1])).probabilities
    assert found == pytest.approx(expected, abs=0.05)


def test_a_cohort_measures_a_sequence_that_moved_in_the_tumor(still, volumes, save_case, tmp_path):
    save_case(tmp_path / "A", *still)
    save_case(tmp_path / "B", volumes, still[1])
    first, second = jobs.run_cohort("radiomics", tmp_path).features["flair_whole_original_firstorder_Mean"]
    assert second == pytest.approx(first, rel=0.01)


def test_images_that_need_or_allow_no_registration_stay(still):
    clean = registered_to_mask(load_study(still[0]), still[1])
    assert clean.volumes == still[0] and not clean.warnings
    noise = Volume(np.random.default_rng(0).random(still[1].array.shape), still[1].affine)
    study = registered_to_mask(load_study(still[0] | {"t2": noise}), still[1])
    assert study.volumes["t2"] is noise and "could not be registered" in study.warnings[0]
