import csv
import json
import pickle

import nibabel
import numpy as np
import openpyxl
import pytest
from dicom_files import write_series, write_study

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.cases import is_cohort, list_cases
from brainrl.imaging.datasets import load_case
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import read_tumor_mask
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.phantom import phantom_study

BASE = np.arange(1, 61, dtype=np.int16).reshape(5, 4, 3)
STUDY = {name: Volume(BASE + 100 * n, np.eye(4)) for n, name in enumerate(SEQUENCES)}
LABELS = (BASE % 4).astype(np.uint8)
DECATHLON = np.array([0, 2, 1, 3], np.uint8)[LABELS]


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = path.with_name("plain.nii.gz" if path.suffix.lower() == ".gz" else "plain.nii")
    nibabel.Nifti1Image(array, np.eye(4)).to_filename(plain)
    return plain.rename(path)


def save_all(root, pattern, names):
    for sequence, name in zip(SEQUENCES, names, strict=True):
        save(root / pattern.format(name), STUDY[sequence].array)


def assert_cases(data, names):
    cases = pickle.loads(pickle.dumps(list_cases(data)))
    assert [case.name for case in cases] == names
    assert len(set(cases)) == len(names)
    for case in cases:
        study = load_study(case.study)
        assert all(np.array_equal(study.volumes[name].array, STUDY[name].array) for name in SEQUENCES)
        assert np.array_equal(read_tumor_mask(case.reference()).array, LABELS)
        assert {*study.files, case.reference()} <= set(case.files())
    return cases


def assert_layout(root, names):
    """The folder itself, and the table that a scan makes of it."""
    assert is_cohort(root)
    assert jobs.scan(root, root / "listed.csv").warnings == []
    assert is_cohort(root / "listed.csv")
    patients = [[case.patient for case in assert_cases(data, names)] for data in (root, root / "listed.csv")]
    assert patients[0] == patients[1]
    return patients[0]


def test_brats_of_every_year(tmp_path):
    old = "HGG/brats_2013_pat1/VSD.Brain.XX.O.{0}.5/VSD.Brain.XX.O.{0}.5.nii"
    save_all(tmp_path, old, ["MR_T1", "MR_T1c", "MR_T2", "MR_Flair"])
    save(
        tmp_path / old.format("OT"),
        np.where(BASE % 8 == 1, 3, np.array([0, 1, 2, 4])[LABELS]).astype(np.uint8),
    )
    save_all(tmp_path, "LGG/Brats18_2/BRATS18_2_{}.Nii.Gz", ["T1", "T1CE", "T2", "FLAIR"])
    save(tmp_path / "LGG/Brats18_2/BRATS18_2_SEG.NII", LABELS)
    save_all(tmp_path, "BraTS-GLI-00001-000/BraTS-GLI-00001-000-{}.nii.gz", ["t1n", "t1c", "t2w", "t2f"])
    save(tmp_path / "BraTS-GLI-00001-000/BraTS-GLI-00001-000-seg.nii.gz", LABELS)
    assert_layout(tmp_path, ["BraTS-GLI-00001-000", "Brats18_2", "brats_2013_pat1"])


def test_bids_with_sessions_and_derivatives(tmp_path):
    for folder in ("sub-01/ses-pre", "sub-01/ses-post", "sub-02/ses-1", "sub-03"):
        name = folder.replace("/", "_")
        save_all(tmp_path, f"{folder}/anat/{name}_{{}}.nii.gz", ["T1w", "ce-gad_T1w", "t2W", "FLAIR"])
        save(tmp_path / f"derivatives/labels/{folder}/anat/{name}_desc-tumor_dseg.nii.gz", DECATHLON)
        for other in ("desc-brain_mask", "space-MNI152_desc-tumor_dseg"):
            save(tmp_path / f"derivatives/labels/{folder}/anat/{name}_{other}.nii.gz", 0 * LABELS)
        save(tmp_path / f"derivatives/smriprep/{folder}/anat/{name}_dseg.nii.gz", 0 * LABELS)
    (tmp_path / "derivatives/labels/dseg.tsv").write_text(
        "index\tname\n1\tedema\n2\tnecrosis\n3\tenhancing\n"
    )
    patients = assert_layout(tmp_path, ["sub-01_ses-post", "sub-01_ses-pre", "sub-02_ses-1", "sub-03"])
    assert patients == ["sub-01", "sub-01", "sub-02", "sub-03"]
    assert [is_cohort(tmp_path / name) for name in ("sub-01", "sub-02", "sub-03")] == [True, False, False]


def test_the_decathlon_has_its_own_channel_order_and_labels(tmp_path):
    description = {
        "modality": {"0": "FLAIR", "1": "T1w", "2": "t1gd", "3": "T2w"},
        "labels": {"0": "background", "1": "edema", "2": "non-enhancing tumor", "3": "enhancing tumour"},
    }
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    for name in ("BRATS_001", "BRATS_002"):
        stack = np.stack([STUDY[one].array for one in ("flair", "t1", "t1ce", "t2")], axis=-1)
        file = save(tmp_path / f"imagesTr/{name}.nii.gz", stack)
        save(tmp_path / f"labelsTr/{name}.nii.gz", DECATHLON)
    (tmp_path / "imagesTr/._BRATS_001.nii.gz").write_text("macOS")
    assert_layout(tmp_path, ["BRATS_001", "BRATS_002"])
    assert_cases(tmp_path / "imagesTr", ["BRATS_001", "BRATS_002"])
    assert not is_cohort(file)
    assert np.array_equal(load_study({"t2": f"{file}#0"}).reference.array, STUDY["flair"].array)


def test_a_lone_4d_file_must_look_like_the_decathlons(tmp_path):
    volumes, _ = phantom_study(0, spacing_mm=3)

    def stacked(order):
        return save(tmp_path / "case.nii", np.stack([volumes[name].array for name in order], axis=-1))

    study = load_study(stacked(["flair", "t1", "t1ce", "t2"]))
    assert all(np.array_equal(study.volumes[name].array, volumes[name].array) for name in SEQUENCES)
    assert "Decathlon's order" in study.warnings[0]
    with pytest.raises(InputError, match="do not look like"):
        load_study(stacked(SEQUENCES))


def test_nnunet_channels_need_their_description(tmp_path):
    for name in ("t2_trial_0007", "t2_trial_0008"):
        save_all(tmp_path, f"imagesTr/{name}_{{}}.nii.gz", ["0003", "0000", "0001", "0002"])
        save(tmp_path / f"labelsTr/{name}.nii.gz", DECATHLON)
    save_all(tmp_path, "other/lone/x_{}.nii", ["0000", "0001", "0002", "0003"])
    with pytest.raises(InputError, match=r"dataset\.json"):
        load_study(tmp_path / "other/lone")
    description = {
        "channel_names": {"0": "T1CE", "1": "t2", "2": "Flair", "3": "T1"},
        "labels": {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3},
    }
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    assert_layout(tmp_path, ["t2_trial_0007", "t2_trial_0008"])


def test_one_file_is_a_study_if_its_name_tells_the_sequence(tmp_path):
    assert list(load_study(save(tmp_path / "a_FLAIR.nii", BASE)).volumes) == ["flair"]
    with pytest.raises(InputError, match="--t1ce"):
        load_study(save(tmp_path / "scan.nii", BASE))


def test_a_table_finds_a_name_whose_accents_are_encoded_apart(tmp_path):
    save(tmp_path / "Jos\u00e9" / "t1.nii", BASE)
    (tmp_path / "cases.csv").write_text("case,t1\na,Jose\u0301/t1.nii", encoding="utf-8")
    assert np.array_equal(load_study(list_cases(tmp_path / "cases.csv")[0].study).reference.array, BASE)


def test_deeper_folders_are_listed_only_by_a_scan(tmp_path):
    for folder in ("P1/baseline", "P1/2021-03-01", "test/P2"):
        save(tmp_path / folder / "t1.nii", BASE)
    with pytest.raises(InputError, match="brainrl scan"):
        list_cases(tmp_path)
    table = jobs.scan(tmp_path).columns
    assert (table["case"], table["patient"]) == (["P1_2021-03-01", "P1_baseline", "P2"], ["P1", "P1", "p2"])


def test_a_folder_of_unnamed_images_is_a_case_that_fails_and_results_are_none(tmp_path):
    for name in ("a/t1.nii", "b/scan.nii", "out/a/segmentation.nii.gz"):
        save(tmp_path / name, BASE)
    (tmp_path / "out/a/result.json").touch()
    assert [case.name for case in list_cases(tmp_path)] == ["a", "b"]


@pytest.fixture
def archive(tmp_path):
    """One patient's two visits under her name, and a numbered patient with two contrast series."""
    root = tmp_path / "archive"
    for date in ("20210505", "20200102"):
        folder = write_study(root / "MUELLER^HILDEGARD" / date, STUDY, StudyDate=date)
        write_volume(Volume(LABELS, np.eye(4)), folder / "Müller_seg.nii.gz")
    other = {"PatientID": "0012", "PatientName": "Okafor^Ada"}
    write_study(root / "007", STUDY, flat=True, **other)
    write_series(root / "007", STUDY["t1"], "=COR T1 POST", 9, **other)
    write_series(root / "007/ct", STUDY["t1"], "Head", 1, Modality="CT", StudyDate="20190101", **other)
    save(root / "007/seg.nii", LABELS)
    return root


def test_a_dicom_archive_is_a_cohort_with_one_case_in_doubt(archive):
    assert is_cohort(archive)
    doubtful, first, second = list_cases(archive)
    assert doubtful.name == "007"
    assert (first.name[-6:], second.name[-6:]) == ("_ses-1", "_ses-2")
    assert first.patient == second.patient != doubtful.patient
    assert load_study(first.study).images["t1"].series.tags.date == "20200102"
    with pytest.raises(InputError, match=r"^007: several series could be t1ce"):
        load_study(pickle.loads(pickle.dumps(doubtful.study)))


def test_a_scan_names_no_patient_and_rules_settle_its_doubt(archive, brainrl_command):
    table, rules = archive.parent / "cases.csv", archive.parent / "rules.toml"
    status, output, _ = brainrl_command("scan", archive, "--out", table)
    assert status == 0
    assert "case-007: keep one t1ce" in output
    assert not any(name in (table.read_text() + output).lower() for name in ("ller", "hildegard", "okafor"))
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert (rows[0]["case"], rows[0]["patient"], rows[0]["age"]) == ("case-007", "id-0012", "61")
    assert rows[0]["t1ce"] == "archive/007#3 | archive/007#9"
    with pytest.raises(InputError, match="row 2 of the table has several images for t1ce"):
        load_study(list_cases(table)[0].study)

    rules.write_text('T1ce = ["ax  t1 post", "*POST"]\nt2 = "t2_spc*"')
    status, output, _ = brainrl_command("scan", archive, "--out", table, "--rules", rules)
    assert (status, output.count("Warning")) == (0, 1)
    assert "'t2_spc*' matches no series" in output
    moved = archive.parent.rename(archive.parent.with_name(f"{archive.parent.name} moved"))
    assert_cases(moved / "cases.csv", [row["case"] for row in rows])


def test_an_edited_table_is_kept_and_read_as_a_spreadsheet_saves_it(archive):
    table = archive.parent / "cases.csv"
    columns = jobs.scan(archive, table).columns
    columns["t1ce"][0] = "archive\\007#3"
    columns["brain_mask"][0] = columns["seg"][0]
    rows = [
        ["Our cohort"],
        [],
        [name.upper() for name in columns],
        *zip(*columns.values(), strict=True),
        ["n = 3"],
    ]
    with table.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    book, edited = openpyxl.Workbook(), table.read_bytes()
    for row in rows:
        book.active.append(row)
    book.save(table.with_suffix(".xlsx"))
    for path in (table, table.with_suffix(".xlsx")):
        cases = assert_cases(path, columns["case"])
        assert np.array_equal(load_study(cases[0].study).brain_mask.array, LABELS > 0)
    with pytest.raises(InputError, match="has been edited"):
        jobs.scan(archive, table)
    assert table.read_bytes() == edited


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,t1\n../up,a.nii", "cannot name"),
        ("case,t1\n,a.nii\nb,b.nii", "cannot name"),
        ("case,t1\na,a.nii\nA,b.nii", "also the case of row 2"),
        ("case,age\na,4", "not a table of cases"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(tmp_path, text, cause):
    (tmp_path / "cases.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        list_cases(tmp_path / "cases.csv")


@pytest.mark.parametrize(
    ("text", "cause"), [("t1c = 'a'", "none of"), ("t1 = AX", "not TOML"), ("t1 = 5", "quotes")]
)
def test_wrong_rules_are_refused(tmp_path, text, cause):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        jobs.scan(tmp_path, rules=tmp_path / "rules.toml")


def test_a_linked_case_has_the_links_name_and_loads_by_its_path(tmp_path, save_case, phantom):
    stored = save_case(tmp_path / "store" / "nifti", {"flair": phantom[0]["flair"]}, phantom[1])
    (data := tmp_path / "data").mkdir()
    for name in ("p1_ses-1", "p1_ses-2"):
        (data / name).symlink_to(stored)
    assert [(case.name, case.patient) for case in list_cases(data)] == [
        ("p1_ses-1", "p1"),
        ("p1_ses-2", "p1"),
    ]
    loaded = load_case(data / "p1_ses-2")
    assert (loaded.name, loaded.labels.any()) == ("p1_ses-2", True)
