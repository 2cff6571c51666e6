import gzip
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import item, uid, write_series, write_study
from hypothesis import given, settings
from hypothesis import strategies as st
from orientations import axis_orders, flips, random_volume, restored

from brainrl.cli.options import study_source
from brainrl.errors import InputError
from brainrl.imaging.cases import is_cohort, list_cases
from brainrl.imaging.dicom.lookup import find_series
from brainrl.imaging.dicom.patients import Patient
from brainrl.imaging.dicom.voxels import stacked
from brainrl.imaging.dicom.weighting import verdict_on
from brainrl.imaging.dicom_export import write_dicom_seg
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import LPS_TO_RAS, Volume
from brainrl.imaging.images import locate
from brainrl.imaging.masks import read_tumor_mask
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study, load_study, load_volume
from brainrl.targets import part_named

VOLUME = Volume(np.arange(1, 1 + 6 * 5 * 8, dtype=np.int16).reshape(6, 5, 8), np.diag([1.0, 2, 3, 1]))
STUDY = {name: Volume(VOLUME.array + 100 * n, VOLUME.affine) for n, name in enumerate(SEQUENCES)}


def assert_same(read, volume):
    """The same voxels at the same places, in whichever order they are stored."""
    assert sorted(read.array.shape) == sorted(volume.array.shape)
    assert np.array_equal(resample(read, volume.grid, nearest=True).array, volume.array)
    ours, theirs = (one.grid.box(one.grid.bounds).corners_ras_mm for one in (read, volume))
    assert np.allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0), atol=0.01)


@settings(max_examples=16)
@given(st.integers(0, 9999), axis_orders, flips, st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_every_way_to_store_a_series_gives_its_volume(
    tmp_path_factory, seed, order, flipped, enhanced, jpeg, scaled, tilted
):
    folder, volume = tmp_path_factory.mktemp("größe 1"), restored(random_volume(seed), order, flipped)
    volume.affine[:3, 2] += 0.3 * tilted * volume.affine[:3, 1]
    slopes = [0.5 / (1 + k % 2) for k in range(volume.array.shape[2])] if scaled else None
    files = write_series(folder, volume, enhanced=enhanced, jpeg=jpeg, slopes=slopes)
    assert_same(load_volume(folder), volume)
    assert_same(load_volume(files[-1]), volume)


@pytest.mark.parametrize("enhanced", [False, True])
def test_lossless_jpeg_with_a_slope_for_each_slice(tmp_path, enhanced):
    write_series(tmp_path, VOLUME, enhanced=enhanced, jpeg=True, slopes=[0.5, 0.25] * 4)
    assert_same(load_volume(tmp_path), VOLUME)


def test_itk_places_a_series_where_we_do(tmp_path):
    write_series(tmp_path, restored(random_volume(3), (2, 0, 1), (True, False, False)))
    theirs, ours = (
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(tmp_path)),
        load_volume(tmp_path),
    )
    assert np.array_equal(sitk.GetArrayFromImage(theirs).T, ours.array)
    point_lps = theirs.TransformIndexToPhysicalPoint((1, 2, 3))
    assert np.allclose(LPS_TO_RAS[:3, :3] @ point_lps, ours.grid.to_ras_mm((1, 2, 3)), atol=1e-3)


@pytest.mark.filterwarnings("ignore:::highdicom")
def test_a_scanners_own_enhanced_header(tmp_path):
    sample = Path(nibabel.__file__).parent / "nicom/tests/data/philips_mprage.dcm.gz"
    (tmp_path / "scan").write_bytes(gzip.decompress(sample.read_bytes()))
    series = find_series(tmp_path)
    grid = stacked(series)[1]
    assert (verdict_on(series).role, grid.shape) == ("t1", (256, 256, 176))
    assert np.allclose(grid.spacing_mm, 1, atol=1e-3)
    block = Volume(np.full((4, 3, 2), 2, np.uint8), grid.crop(np.array([[50, 70, 20], [54, 73, 22]])).affine)
    write_dicom_seg(
        tmp_path / "seg", Study({"t1": block}, {"t1": locate(tmp_path)}), block, {2: part_named("whole")}
    )
    read = read_tumor_mask(tmp_path / "seg")
    assert read.array.sum() == resample(read, block.grid, nearest=True).array.sum() == block.array.sum()


@pytest.mark.parametrize(
    ("description", "tags", "role"),
    [
        ("AX T1 POST", {}, "t1ce"),
        ("POST AX T1", {}, "t1ce"),
        ("t1_mprage_sag_p2_iso +C", {}, "t1ce"),
        ("t1_mprage_sag_p2_iso", {}, "t1"),
        ("t1_mpr_tra_KM", {}, "t1ce"),
        ("T1wCE", {}, "t1ce"),
        ("sT1W_3D_TFE Gado", {}, "t1ce"),
        ("3DT1Gd", {}, "t1ce"),
        ("AxT1post", {}, "t1ce"),
        ("MPRAGEpost", {}, "t1ce"),
        ("T1 MDC", {}, "t1ce"),
        ("AxT1pre", {"ContrastBolusAgent": "Gadovist"}, "t1"),
        ("t1_se_tra vor KM", {}, "t1"),
        ("T1 SIN CONTRASTE", {}, "t1"),
        ("T1 pré gado", {}, "t1"),
        ("t1_mp2rage_T1_Images", {}, "other"),
        ("AX T2W*", {"ScanningSequence": "GR", "EchoTime": 20}, "other"),
        ("T1 FLAIR", {}, "t1"),
        ("Ax T1 FLAIR C+", {}, "t1ce"),
        ("t1_tirm_tra_dark-fluid", {}, "t1"),
        ("BRAVO", {}, "t1"),
        ("3D FSPGR", {"ContrastBolusAgent": "Gadovist"}, "t1ce"),
        ("SPGR", {"ContrastBolusAgent": "NONE"}, "t1"),
        ("AX T1 PRE", {"ContrastBolusAgent": "Gadovist"}, "t1"),
        ("AX T1 PRE-OP", {"ContrastBolusAgent": "Gadovist"}, "t1ce"),
        ("AX T1 POST OP", {}, "t1"),
        ("AX T1", {"ProtocolName": "BRAIN TUMOR W/WO CONTRAST"}, "t1"),
        ("AX T1", {"ProtocolName": "BRAIN +C"}, "t1"),
        ("", {"ProtocolName": "T1W_SE Gd"}, "t1ce"),
        ("t2_tirm_tra_dark-fluid", {}, "flair"),
        ("Ax T2 FLAIR POST", {"ContrastBolusAgent": "Gadovist"}, "flair"),
        ("3D_Brain_VIEW_FLAIR", {}, "flair"),
        ("t2_tirm_tra", {"InversionTime": 2500}, "flair"),
        ("t2_tirm_cor", {"InversionTime": 160}, "other"),
        ("AX FLAIR", {"InversionTime": 860, "EchoTime": 22}, "t1"),
        ("eT2W_TSE", {}, "t2"),
        ("Ax T2* GRE", {}, "other"),
        ("t2_fl2d_tra_hemo", {}, "other"),
        ("ep2d_diff_3scan_trace", {}, "other"),
        ("AX T1 POST SUB", {}, "other"),
        ("3 Plane Loc T2", {}, "other"),
        ("AX T1", {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "other"),
        ("AX T1", {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "other"),
        ("", {"ScanningSequence": "SE", "RepetitionTime": 550, "EchoTime": 9}, "t1"),
        ("", {"ScanningSequence": "SE", "RepetitionTime": 4500, "EchoTime": 100}, "t2"),
        ("", {"RepetitionTime": 9000, "EchoTime": 120, "InversionTime": 2500}, "flair"),
        ("", {"ScanningSequence": ["SE", "EP"], "RepetitionTime": 4500, "EchoTime": 90}, "other"),
        ("", {"ScanningSequence": "GR", "RepetitionTime": 25, "EchoTime": 3}, None),
        ("", {"AcquisitionContrast": "T1", "ContrastBolusAgentSequence": [item(CodeMeaning="Gd")]}, "t1ce"),
    ],
)
def test_tags_tell_sequences(tmp_path, description, tags, role):
    (file,) = write_series(tmp_path, Volume(VOLUME.array[..., :1], VOLUME.affine), description, **tags)
    assert verdict_on(find_series(file)).role == role


def test_a_study_is_found_among_all_else_that_an_archive_holds(tmp_path):
    folder = write_study(tmp_path / "MUELLER_H" / "ST1", STUDY, flat=True)
    turned = restored(VOLUME, (2, 0, 1), (False,) * 3)
    write_series(folder, turned, "localizer", 1)
    write_series(folder, turned, "COR T1 POST MPR", 20, ImageType=["DERIVED", "SECONDARY", "MPR"])
    write_series(
        folder, VOLUME, "AX T1 POST", 21, ImagePositionPatient=None, SOPClassUID="1.2.840.10008.5.1.4.1.1.7"
    )
    write_series(folder, VOLUME, "Hildegard research", 22)
    write_series(folder / "x", Volume(turned.array[..., :1], turned.affine), "AX T1", 2)  # A slice plan.
    shutil.copy(Path(pydicom.__file__).parent / "data/test_files/dicomdirtests/DICOMDIR", tmp_path)
    for name in ("README.txt", ".DS_Store", "viewer.exe"):
        (folder / name).write_bytes(b"not DICOM" * 30)
    assert not is_cohort(tmp_path)
    for source in (tmp_path, tmp_path / "DICOMDIR"):
        study = load_study(source)
        for name, volume in STUDY.items():
            assert_same(study.volumes[name], volume)
    assert study.is_dicom
    assert len(study.files) == 4 * 8
    assert study.inputs["t1ce"] == "DICOM series 3 (AX T1 POST)"
    assert study.warnings == ["DICOM series 22 (research) was not read: its name tells no sequence."]
    assert "MUELLER" not in study.describe("t1")
    write_volume(VOLUME, brain := tmp_path / "Müller brain.nii")
    assert "ller" not in str(
        [load_study(tmp_path).warnings, load_study({"t1": folder, "brain_mask": brain}).inputs]
    )


def test_the_long_echo_of_a_dual_echo_series_is_t2(tmp_path):
    write_series(tmp_path / "a", STUDY["t1"], "pd+t2_tse_tra", EchoTime=12)
    write_series(tmp_path / "b", STUDY["t2"], "pd+t2_tse_tra", EchoTime=98)
    assert_same(load_study(tmp_path).volumes["t2"], STUDY["t2"])


def test_an_echo_time_that_wavers_is_one_echo(tmp_path):
    for path in write_series(tmp_path, VOLUME, "AX T2", EchoTime=102.48)[:3]:
        dataset = pydicom.dcmread(path)
        dataset.EchoTime = 102.53
        dataset.save_as(path)
    assert_same(load_study(tmp_path).reference, VOLUME)


@pytest.mark.parametrize("enhanced", [False, True])
def test_an_export_that_was_unpacked_twice_is_read_once(tmp_path, enhanced):
    write_series(tmp_path / "a", VOLUME, enhanced=enhanced)
    shutil.copytree(tmp_path / "a", tmp_path / "a - Copy")
    assert_same(load_study(tmp_path).reference, VOLUME)


@pytest.mark.parametrize(
    "again", [{"StationName": "PACS"}, {"jpeg": True}, {"InstanceNumber": 99}, {"slopes": [0.5] * 8}], ids=str
)
def test_a_slice_that_was_sent_twice_is_read_once(tmp_path, again):
    write_series(tmp_path / "series", VOLUME)
    write_series(tmp_path / "again", VOLUME, **again)[3].rename(tmp_path / "series" / "resent")
    assert_same(load_study(tmp_path / "series").reference, VOLUME)


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize(
    "options", [{}, {"enhanced": True}, {"jpeg": True}, {"jpeg": True, "slopes": [1, 0.5] * 4}]
)
def test_monochrome1_is_read_with_dark_as_zero(tmp_path, options, signed):
    volume = Volume(VOLUME.array - 1, VOLUME.affine)
    inverted = Volume(4095 - volume.array, volume.affine)
    write_series(
        tmp_path, inverted, PhotometricInterpretation="MONOCHROME1", PixelRepresentation=signed, **options
    )
    assert_same(load_volume(tmp_path), volume)


def test_a_field_map_is_no_t1_whatever_its_acquisition_contrast(tmp_path):
    for part in "MR":
        write_series(
            tmp_path / part,
            VOLUME,
            "WIP NS",
            AcquisitionContrast="T1",
            ImageType=["ORIGINAL", "PRIMARY", part],
        )
    with pytest.raises(InputError, match="no series is known to be a sequence"):
        load_study(tmp_path)


def test_a_subtraction_is_passed_over(tmp_path):
    write_series(tmp_path, STUDY["t1ce"], "AX T1 POST")
    for number, name in enumerate(["dT1", "(5/1)-(4/1)", "t1_mprage_SUB"], 2):
        write_series(tmp_path, VOLUME, name, number, ProtocolName="AX T1", ImageType=["DERIVED", "SECONDARY"])
    assert load_study(tmp_path).inputs == {"t1ce": "DICOM series 1 (AX T1 POST)"}


def test_wiped_patients_of_one_date_stay_apart(tmp_path):
    for person, description in (("a", "AX T1"), ("b", "AX FLAIR")):
        identities = {"StudyInstanceUID": uid(person), "FrameOfReferenceUID": uid(person, "frame")}
        files = write_series(
            tmp_path / person, VOLUME, description, PatientID="", PatientName="", **identities
        )
        for path in files:
            path.rename(path.with_name(f".MR.{path.name}.IMA"))
    assert [(case.name, list(case.study)) for case in list_cases(tmp_path)] == [
        ("a", ["t1"]),
        ("b", ["flair"]),
    ]


def test_a_result_leaves_out_an_id_in_a_description(tmp_path):
    write_series(tmp_path, VOLUME, "AX T1 MRN4711")
    assert load_study(tmp_path).inputs == {"t1": "DICOM series 1 (AX T1)"}


def test_another_patients_seg_is_no_reference(tmp_path):
    write_series(tmp_path / "a", VOLUME)
    write_series(tmp_path / "b", VOLUME, PatientID="MRN9")
    labels = Volume((VOLUME.array > 99).astype(np.uint8), VOLUME.affine)
    write_dicom_seg(tmp_path / "seg", load_study(tmp_path / "a"), labels, {1: part_named("whole")})
    (tmp_path / "cases.csv").write_text("case,t1,seg\nown,a,seg\nother,b,seg")
    own, other = list_cases(tmp_path / "cases.csv")
    assert own.reference() == tmp_path / "seg"
    with pytest.raises(InputError, match="different patients"):
        other.reference()


def test_doubt_lists_the_candidates_and_each_can_be_given_back(tmp_path):
    folder = write_study(tmp_path / "Müller, Hildegard", STUDY, flat=True)
    write_series(folder, STUDY["t2"], "COR T1 POST", 9)
    with pytest.raises(InputError, match=r"AX T1 POST.*COR T1 POST.*--t1ce") as refusal:
        load_study(folder)
    assert "ller" not in str(refusal.value)
    offered = next(word for word in str(refusal.value).split() if word.endswith("#9"))
    study = load_study(study_source(folder, t1ce=Path(offered)))
    assert list(study.volumes) == list(SEQUENCES)
    assert_same(study.volumes["t1ce"], STUDY["t2"])
    assert_same(load_study({"flair": folder}).reference, STUDY["flair"])
    for source, cause in [(folder, "several series"), (f"{folder}#77", "no series 77")]:
        with pytest.raises(InputError, match=cause):
            load_study({"t1ce": source})


def test_choosing_one_of_two_alike_series_leaves_the_other(tmp_path):
    write_series(tmp_path, STUDY["t1"], "BRAVO", 2)
    late = write_series(tmp_path, STUDY["t1ce"], "BRAVO", 7)
    assert_same(load_study(study_source(tmp_path, t1ce=late[3])).volumes["t1"], STUDY["t1"])


def test_one_file_is_one_slice(tmp_path):
    flat = restored(Volume(VOLUME.array[:, :1], VOLUME.affine), (0, 2, 1), (False,) * 3)
    (file,) = write_series(tmp_path, flat)
    assert_same(load_study(file).volumes["t1"], flat)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def altered_copy(path):
    path.with_name(f"{path.name} (1)").write_bytes(path.read_bytes()[:-1] + b"\1")


def moved(path):
    dataset = pydicom.dcmread(path)
    dataset.ImagePositionPatient[2] += 1
    dataset.save_as(path)


@pytest.mark.filterwarnings("ignore:::pydicom")
@pytest.mark.parametrize(
    ("options", "harm", "cause"),
    [
        ({"Modality": "CT"}, None, "modality is CT"),
        ({"SamplesPerPixel": 3}, None, "RGB"),
        ({"Rows": 30000, "Columns": 30000}, None, "over the limit"),
        ({}, lambda files: files[3].unlink(), "1 of 8 slices are missing"),
        ({"SpacingBetweenSlices": 3}, lambda files: [file.unlink() for file in files[1::2]], "missing"),
        ({}, lambda files: altered_copy(files[2]), "1 of 9 slices are duplicates"),
        ({}, lambda files: moved(files[3]), "unevenly"),
        ({}, lambda files: cut(files[0], -20), "truncated"),
        ({}, lambda files: cut(files[0], -230), "truncated"),
        ({}, lambda files: cut(files[0], 200), "truncated"),
        ({"jpeg": True}, lambda files: cut(files[7], -30), "truncated"),
        ({"enhanced": True}, lambda files: cut(files[0], -20), "truncated"),
        ({"enhanced": True}, lambda files: cut(files[0], -800), "truncated"),
    ],
)
def test_a_series_that_cannot_be_used_is_refused_by_its_cause(tmp_path, capfd, options, harm, cause):
    folder = tmp_path / "Hildegard"
    files = write_series(folder, VOLUME, **options)
    if harm:
        harm(files)
    for source in (folder, {"t1": folder}):
        with pytest.raises(InputError, match=cause) as refusal:
            load_study(source)
        assert "Hildegard" not in str(refusal.value)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("other", [{"PatientID": "MRN9"}, {"PatientName": "Okafor^Ada"}])
def test_sequences_of_two_patients_are_refused_without_their_names(tmp_path, other):
    write_series(tmp_path / "a", VOLUME, "AX T1")
    write_series(tmp_path / "b", VOLUME, "AX FLAIR", 2, **other)
    assert not is_cohort(tmp_path)
    for source in (tmp_path, {"t1": tmp_path / "a", "flair": tmp_path / "b"}):
        with pytest.raises(InputError, match="different patients") as refusal:
            load_study(source)
        assert not any(word in str(refusal.value) for word in ("Okafor", "Hildegard", "MRN"))


def test_one_days_studies_are_one_case_and_two_days_are_not(tmp_path):
    write_series(tmp_path / "a", VOLUME, "AX T1")
    write_series(tmp_path / "b", VOLUME, "AX T1 POST", 2, StudyInstanceUID=uid("later"))
    assert list(load_study(tmp_path).volumes) == ["t1", "t1ce"]
    write_series(tmp_path / "c", VOLUME, "AX FLAIR", 3, StudyDate="20230101")
    with pytest.raises(InputError, match="different days"):
        load_study(tmp_path)


def test_a_name_is_recognized_as_folders_spell_it_and_a_code_is_no_name():
    person = Patient("4711", "Müller^Li")
    assert all(map(person.is_named_in, ["MUELLER_L", "muller2020", "Li_4711", "scanMüller"]))
    assert not any(map(person.is_named_in, ["glioma", "4711", "DICOM"]))
    assert not Patient("UPENN-GBM-00001", "UPENN-GBM-00001").is_named_in("UPENN-GBM-00001")
    assert "ller" not in repr(person)
