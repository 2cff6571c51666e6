"""What names and dcm2niix's sidecars say that an image is."""

import json
from pathlib import Path

import numpy as np
import pytest
from dicom_files import DESCRIPTIONS, write_series, write_study

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.cases import is_cohort
from brainrl.imaging.dicom.headers import Tags
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.weighting import verdict_on
from brainrl.imaging.finding.layouts import find_sequences
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES, role_of
from brainrl.imaging.study import load_study

VOLUME = Volume(np.arange(1, 61, dtype=np.int16).reshape(5, 4, 3), np.eye(4))
FOR_FILES_AND_SERIES = {
    None: [
        "t2_swi_tra_p2", "t2_fl2d_tra_hemo", "Ax_T2_GRE", "ep2d_diff_t2_ADC", "T1_map", "t1_localizer",
        "T1w_setter", "T1rho", "dT1", "T1_bias_field", "t1_mprage_post_SUB", "SUB_AX_T1_POST", "AX_T1_5_ph",
        "sub-01_part-phase_T2w", "sub-01_mod-T1w_defacemask", "sub-01_acq-T1w_flip-2_mt-off_MPM",
        "DTIphase_S2MB2", "sub-01_T2starw", "sub-01_desc-subtraction_T1w", "t1_mprage_post_SUB_12",
        "SUB_T1_POST", "subtraction_t1ce", "t1ce_sub", "t1_mp2rage_UNI_Images", "perfusion_t2", "T1_dyn",
    ],
    "t1ce": [
        "T1_Dotarem", "T1_CM", "t1_mpr_sag_iso_mKM", "T1 AX Kontrast", "T1WI+C", "CE-T1_brain", "T1gad_bias",
        "sub-01_ce-gad_T1w", "sub-01_acq-post_T1w", "t1ce1", "t1c2", "t1gd1", "t1post2", "t1withcontrast",
        "T1FSPOST", "t1mpragegd",
    ],
    "t1": [
        "sub-01_ce-pre_T1w", "T1 ax o. KM", "T1 AX 24 cm FOV", "csT1W_3D_TFE", "MEMPRAGE RMS", "T1woGd",
        "t1_gre_fsp_3d_sag", "t1_in_phase", "sub-01_part-mag_T1w", "sub-01_ce-none_T1w", "T1SE", "t1pre2",
        "t1nocontrast", "t1n", "t1native", "t1_uni_bonn",
    ],
    "t2": ["T2WI", "eT2W_TSE", "dT2W_TSE", "T2_post", "\uff34\uff12 AX"],
    "flair": ["t2_space_da-fl_sag", "diffuse_glioma_flair", "sub-01_acq-t1w_FLAIR", "ST1_flair"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "role"), [(name, role) for role, names in FOR_FILES_AND_SERIES.items() for name in names]
)
def test_a_file_and_a_series_of_one_name_are_one_sequence(name, role):
    assert role_of(f"{name}.nii.gz") == role
    assert verdict_on(Series(Tags(description=name), (), (), Path(), "")).role == (role or "other")


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("sub_01_t1", "t1"),
        ("ADC_017_T1", "t1"),
        ("PD_003_T2", "t2"),
        ("C_001_T1", "t1"),
        ("t1ce_pre", "t1ce"),
        ("Tracey_t1ce", "t1ce"),
        ("t1_Tracey", "t1"),
        ("Dynes_flair", "flair"),
        ("Perfetto_t2", "t2"),
        ("Swan_t1", "t1"),
        ("sub_t1ce", "t1ce"),
        ("T1_sub_01", "t1"),
        ("t1ce_sub_12", "t1ce"),
        ("head_neck_t1", "t1"),
    ],
)
def test_a_cases_label_in_a_file_name_is_no_word_of_the_list(name, role):
    assert role_of(f"{name}.nii") == role


@pytest.mark.parametrize("name", ["t1enh", "t1wxyz", "t1cereg", "t1nc", "t1with", "mpragekontr"])
def test_a_joined_file_name_that_is_not_understood_is_no_t1(name):
    assert role_of(f"{name}.nii") is None


@pytest.mark.parametrize(
    ("description", "role"),
    [
        *((name, "flair") for name in ("CubeFLAIR", "FSFLAIR", "PROPFLAIR", "OAxFLAIR", "dFLAIR")),
        *((name, "t1") for name in ("OAxT1FLAIR", "T1VIBE")),
        *((name, "other") for name in ("SWAN T2", "SUB T1", "T1 SUB 01")),
    ],
)
def test_every_word_of_a_series_description_counts(description, role):
    assert verdict_on(Series(Tags(description=description), (), (), Path(), "")).role == role


def converted(folder, name, **tags):
    folder.mkdir(parents=True, exist_ok=True)
    write_volume(VOLUME, folder / f"{name}.nii.gz")
    if tags:
        (folder / f"{name}.json").write_text(json.dumps({"Modality": "MR"} | tags))


def found(folder):
    return {role: path.name.split(".")[0] for role, path in find_sequences(folder).items()}


@pytest.mark.parametrize(
    ("name", "tags", "role"),
    [
        ("BRAVO_5", {"SeriesDescription": "BRAVO", "ContrastBolusAgent": "Gadovist"}, "t1ce"),
        ("sub-01_T1w", {"ContrastBolusIngredient": "GADOLINIUM"}, "t1ce"),
        ("sub-01_T1w", {"ContrastBolusIngredient": "NONE", "EchoTime": "n/a", "SeriesNumber": 3}, "t1"),
        ("t1", {"SeriesDescription": "AX T1 POST"}, "t1ce"),
        ("t1", {"SeriesDescription": "AX T1 PRE", "ContrastBolusAgent": "Gadovist"}, "t1"),
        ("t1ce", {"SeriesDescription": "MPRAGE", "Modality": "MRI "}, "t1ce"),
        ("series7", {"SeriesDescription": "T1 FLAIR"}, "t1"),
        ("series7", {"EchoTime": 0.12, "RepetitionTime": 9, "InversionTime": 2.5}, "flair"),
        ("t2_tirm", {"InversionTime": 2.5}, "flair"),
        ("pd+t2_e2", {"SeriesDescription": "pd+t2", "EchoTime": 0.098, "EchoNumber": 2}, "t2"),
        ("t2_tse_e1", {"EchoTime": 0.012, "EchoNumber": 1}, None),
        ("T1_post", {"ImageType": ["DERIVED", "PRIMARY", "SUB"]}, None),
        ("T2", {"ImageType": ["ORIGINAL", "PRIMARY", "P", "PHASE"]}, None),
        ("sub-01_flip-1_MPM", {"SeriesDescription": "t1_mpm"}, None),
    ],
)
def test_a_sidecar_tells_the_sequence_as_its_dicom_tags_would(tmp_path, name, tags, role):
    converted(tmp_path, name, **tags)
    if role:
        assert found(tmp_path) == found(tmp_path / f"{name}.nii.gz") == {role: name}
    else:
        with pytest.raises(InputError, match="no image is named for a sequence"):
            found(tmp_path)


def test_an_agent_in_every_sidecar_leaves_a_users_pair_and_not_the_converters(tmp_path):
    agent = {"ContrastBolusAgent": "Gadovist"}
    for name in ("t1", "t1ce"):
        converted(tmp_path / "own", name, SeriesDescription="BRAVO", **agent)
    assert found(tmp_path / "own") == {"t1": "t1", "t1ce": "t1ce"}
    for name in ("AX T1 POST", "COR T1"):
        converted(tmp_path / "raw", name.replace(" ", "_"), SeriesDescription=name, **agent)
    with pytest.raises(InputError, match="several files could be t1ce"):
        found(tmp_path / "raw")


def test_a_damaged_sidecar_stops_its_own_case_alone(tmp_path):
    for case in "ab":
        converted(tmp_path / case, "T1")
    (tmp_path / "a/T1.json").write_text('{"ContrastBolusAgent": "Gado')
    with pytest.raises(InputError, match="JSON file beside it is damaged"):
        found(tmp_path / "a")
    assert list(find_sequences(tmp_path / "a", {"t1ce": tmp_path / "a/T1.nii.gz"})) == ["t1ce"]
    assert [text[:2] for text in jobs.scan(tmp_path).warnings] == ["a:"]


@pytest.mark.parametrize("into", ["", "SE2"])
def test_dicom_is_read_in_place_of_its_conversion(tmp_path, into):
    write_study(tmp_path, dict.fromkeys(SEQUENCES, VOLUME))
    converted(tmp_path / into, "AX_T1_2", SeriesDescription=DESCRIPTIONS["t1"], SeriesNumber=2)
    study = load_study(tmp_path)
    assert not is_cohort(tmp_path)
    assert [study.images[name].series.tags.number for name in SEQUENCES] == ["2", "3", "4", "5"]
    assert study.warnings == []


def test_of_two_alike_series_the_converted_one_is_read(tmp_path):
    for number, name in enumerate(["AX T1 POST", "COR T1 POST"], 1):
        write_series(tmp_path, VOLUME, name, number)
    converted(tmp_path, "COR_T1_POST_2", SeriesDescription="COR T1 POST", SeriesNumber=2)
    assert load_study(tmp_path).inputs == {"t1ce": "DICOM series 2 (COR T1 POST)"}


def test_a_users_own_files_come_before_dicom_and_the_result_says_so(tmp_path):
    write_study(tmp_path / "raw", dict.fromkeys(["t1", "flair"], VOLUME))
    converted(tmp_path, "t1_brain")
    study = load_study(tmp_path)
    assert study.inputs == {"t1": "t1_brain.nii.gz"}
    assert ["not its DICOM series of t1, flair" in text for text in study.warnings] == [True]
