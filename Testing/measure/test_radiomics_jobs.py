import csv
import json
import sys

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from brainrl import jobs
from brainrl.cli import app
from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume, translation
from brainrl.measure.radiomics.parameter_files import load_parameters
from brainrl.measure.radiomics.settings import Parameters

VOLUME, MEAN = "original_shape_VoxelVolume", "original_firstorder_Mean"


@pytest.fixture
def image():
    return Volume(np.random.default_rng(0).integers(50, 400, (20, 20, 20)).astype(np.int16), np.eye(4))


@pytest.fixture
def second_image(image):
    return Volume(np.random.default_rng(1).permuted(image.array), image.affine)


@pytest.fixture
def labels():
    array = np.zeros((20, 20, 20), np.uint8)
    array[4:14, 4:14, 4:14], array[6:12, 6:12, 6:12], array[7:11, 7:11, 7:11] = 2, 4, 1
    return Volume(array, np.eye(4))


@pytest.fixture
def case(tmp_path, image, second_image, labels):
    for name, volume in {"t1ce": image, "flair": second_image, "seg": labels}.items():
        write_volume(volume, tmp_path / f"=case_{name}.nii.gz")
    return tmp_path


def test_a_box_has_its_known_features(image, labels):
    row = jobs.radiomics(image, labels)
    assert row[VOLUME] == 1000
    assert row[MEAN] == pytest.approx(image.array[4:14, 4:14, 4:14].mean())
    assert row["original_shape_Maximum3DDiameter"] == pytest.approx(np.sqrt(10**2 + 9**2 + 9**2))
    assert row["original_shape_MeshVolume"] == pytest.approx(9**3 + 6 * 81 / 2 + 12 * 9 / 8 + 8 / 48)


def test_a_label_narrows_the_region(image, labels):
    assert jobs.radiomics(image, labels, label=1)[VOLUME] == 64
    assert jobs.radiomics(image, labels, params={"setting": {"label": 4}})[VOLUME] == 216 - 64
    with pytest.raises(InputError, match="label 3; it has 1, 2, 4"):
        jobs.radiomics(image, labels, label=3)


def test_a_mask_is_placed_by_its_position_however_it_is_stored(image, labels):
    flip = translation([15, 2, 0]) @ np.diag([-1, 1, 1, 1])
    stored = Volume(labels.array[15::-1, 2:].astype(np.float32), flip)
    assert jobs.radiomics(image, stored) == jobs.radiomics(image, labels)


def test_voxels_without_a_number_are_left_out(image, labels):
    array = image.array.astype(float)
    array[5, 5, 5], array[6, 5, 5] = np.nan, np.inf
    row = jobs.radiomics(Volume(array, image.affine), labels)
    assert np.isfinite(list(row.values())).all()
    assert row[MEAN] == pytest.approx(np.ma.masked_invalid(array[4:14, 4:14, 4:14]).mean())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda mask: Volume(mask.array * 0, mask.affine), "the mask is empty"),
        (lambda mask: Volume(mask.array / 7, mask.affine), "not a label map"),
        (lambda mask: Volume(mask.array, translation([9, 0, 0])), "outside the image"),
        (lambda mask: Volume(mask.array, translation([900, 0, 0])), "outside the image"),
        (lambda mask: Volume(mask.array[:5, :5, :5], mask.affine), "1 usable voxels"),
        (lambda mask: Volume(mask.array[:5, :5], mask.affine), "spans 1 of the 2 dimensions"),
    ],
)
def test_a_mask_that_cannot_be_used_is_refused_with_its_cause(image, labels, change, cause):
    with pytest.raises(InputError, match=cause):
        jobs.radiomics(image, change(labels))


def test_work_past_the_limits_is_refused(image, labels):
    with pytest.raises(InputError, match="over 4096 gray levels"):
        jobs.radiomics(Volume(image.array * 1e6, image.affine), labels)
    with pytest.raises(InputError, match="over 640"):
        jobs.radiomics(image, labels, params={"setting": {"resampledPixelSpacing": [0.001] * 3}})


def test_a_study_has_every_sequence_in_three_regions(image, second_image, labels):
    row = jobs.study_radiomics({"t1ce": image, "t2": second_image}, labels)
    assert len(row) == 2 * 3 * 107
    assert [row[f"t2_{region}_{VOLUME}"] for region in ("whole", "core", "enhancing")] == [1000, 216, 152]


def test_a_tumor_without_an_enhancing_part_has_missing_values(image, labels):
    row = jobs.study_radiomics(
        {"t1ce": image}, Volume(np.where(labels.array == 4, 1, labels.array), labels.affine)
    )
    assert {name for name, value in row.items() if np.isnan(value)} == {
        name for name in row if "enhancing" in name
    }


def test_the_command_writes_one_row_in_which_text_stays_text(case, image, labels):
    out = case / "tables" / "row.csv"
    arguments = [
        "radiomics",
        str(case / "=case_t1ce.nii.gz"),
        str(case / "=case_seg.nii.gz"),
        "--out",
        str(out),
    ]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    (row,) = csv.DictReader(out.read_text().splitlines())
    assert row["Image"] == "'=case_t1ce.nii.gz"
    assert {name: float(row[name]) for name in row if name.startswith("original")} == jobs.radiomics(
        image, labels
    )


def test_the_output_never_replaces_an_input(case):
    mask = case / "=case_seg.nii.gz"
    before = mask.read_bytes()
    with pytest.raises(InputError, match="would replace this input"):
        jobs.study_radiomics(case, mask, mask)
    assert mask.read_bytes() == before


def test_filters_without_pyradiomics_say_how_to_get_it(image, labels, monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics.featureextractor", None)
    with pytest.raises(InputError, match=r"Wavelet images.*pyradiomics==3\.0\.1"):
        jobs.radiomics(image, labels, params={"imageType": {"Wavelet": {}}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("setting:\n  binwidth: 5", "binwidth: not a pyradiomics setting"),
        ("setting:\n  binWidth: -5", "binWidth: .*greater than 0"),
        ("setting:\n  binWidth: 5\n  binWidth: 10", "binWidth is set twice"),
        ("featureClass:\n  glcm: [Nope]", "no feature Nope"),
        ("imageType:\n  Blur: {}", "imageType Blur"),
        ("setting: [", "not a YAML or JSON file"),
        ("", "needs one or more of the sections"),
    ],
)
def test_a_wrong_parameter_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_parameters(tmp_path / "params.yaml")


@given(
    setting=st.fixed_dictionaries(
        {"binWidth": st.floats(1e-6, 1e6)},
        optional={
            "normalize": st.booleans(),
            "distances": st.lists(st.integers(1, 4), min_size=1, max_size=3),
        },
    ),
    dump=st.sampled_from([yaml.safe_dump, json.dumps]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_a_parameter_file_reads_the_same_however_it_is_saved(
    tmp_path_factory, setting, dump, encoding, newline
):
    path = tmp_path_factory.getbasetemp() / "params.yaml"
    path.write_text(dump({"setting": setting, "featureClass": None}), encoding=encoding, newline=newline)
    assert load_parameters(path) == Parameters(setting=setting)
