"""A case opens for review only with the images that its result was made from."""

import json

import numpy as np
import pytest
from dicom_files import write_study

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, translation
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.jobs.reviewing import open_case
from brainrl.reviews import read_result, run_id


@pytest.fixture(scope="module")
def study():
    return phantom_study(0, sequences=["t1ce", "flair"], spacing_mm=2)[0]


def test_a_tilted_dicom_case_opens(study, tmp_path):
    shear = np.eye(4)
    shear[1, 2] = 0.15
    data, out = tmp_path / "data", tmp_path / "out"
    write_study(data / "P1", {"flair": Volume(study["flair"].array, study["flair"].affine @ shear)})
    (case,) = jobs.run_cohort("segment", data, out).cases
    opened = open_case(data, out, case.case)
    assert opened["result"].labels.array.any()
    assert opened["result"].labels.array.shape != opened["study"]["flair"].array.shape


def test_a_moved_sequence_is_refused_and_a_result_with_no_corners_opens(study, tmp_path, save_case):
    data, out = save_case(tmp_path / "data/A", study).parent, tmp_path / "out"
    jobs.run_cohort("localize", data, out)
    result = read_result(out / "A")

    def with_moved(name):
        moved = Volume(study[name].array, translation([4, 0, 0]) @ study[name].affine)
        return save_case(tmp_path / name / "A", study | {name: moved}).parent

    others = {name: with_moved(name) for name in study}
    for other in others.values():
        with pytest.raises(InputError, match="not the images"):
            open_case(other, out, "A")
    del result["image_corners_ras_mm"]
    (out / "A/result.json").write_text(json.dumps(result))
    assert open_case(data, out, "A")["run"] == run_id(result)
    with pytest.raises(InputError, match="not the images"):
        open_case(others[result["reference"]], out, "A")
