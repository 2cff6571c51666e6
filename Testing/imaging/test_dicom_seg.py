"""A DICOM SEG is valid whatever its images hold, and belongs to those images alone."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from dicom_files import item, uid, write_series
from orientations import random_volume

from brainrl.errors import InputError
from brainrl.imaging.cases import list_cases
from brainrl.imaging.dicom_export import write_dicom_seg
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import read_region
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study
from brainrl.targets import part_named

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom", "ignore:::highdicom")

VOLUME = random_volume(2)
LABELS = Volume((VOLUME.array % 3).astype(np.uint8), VOLUME.affine)
SEGMENTS = {1: part_named("necrosis"), 2: part_named("enhancing")}


def rounded_unevenly(dataset):
    dataset.ImageOrientationPatient = np.round(
        dataset.ImageOrientationPatient, 3 + dataset.InstanceNumber % 2
    ).tolist()


def in_long_digits(dataset):
    dataset.ImagePositionPatient = [f"{value:.14f}" for value in dataset.ImagePositionPatient]


def with_a_second_echo(dataset):
    first = list(dataset.PerFrameFunctionalGroupsSequence)
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            MREchoSequence=[item(EffectiveEchoTime=echo_ms)], PlanePositionSequence=one.PlanePositionSequence
        )
        for one in first
        for echo_ms in (12, 98)
    ]
    dataset.NumberOfFrames = 2 * len(first)
    dataset.PixelData = np.repeat(
        np.frombuffer(dataset.PixelData, "<i2").reshape(len(first), -1), 2, 0
    ).tobytes()


FLAWS = {
    "none": ({}, None),
    "enhanced": ({"enhanced": True}, None),
    "two echoes in a file": ({"enhanced": True, "description": "pd+t2"}, with_a_second_echo),
    "rounded orientation": ({}, rounded_unevenly),
    "long numbers": ({}, in_long_digits),
    "no thickness": ({"SliceThickness": None}, None),
    "unknown class": ({"SOPClassUID": "2.25.3"}, None),
    "lossy": ({"LossyImageCompression": "01"}, None),
    "scrubbed": (
        {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyTime": "25:61", "PatientAge": "61"},
        None,
    ),
    "wiped": (
        {"PatientName": None, "PatientID": None, "StudyInstanceUID": None, "FrameOfReferenceUID": None},
        None,
    ),
    "invalid frame of reference": ({"FrameOfReferenceUID": "1.02.3"}, None),
    "one UID for all": (
        dict.fromkeys(["StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"], "1.2.3"),
        None,
    ),
    "long texts": ({"AccessionNumber": "1" * 17, "StudyID": "ü" * 9, "StudyDescription": "a\\b"}, None),
    "odd names": (
        {"PatientName": "A^B^^^^^", "ReferringPhysicianName": "a^b^c^d^e^f", "StudyID": "\x07"},
        None,
    ),
    "anonymizer's notes": (
        {
            "PatientIdentityRemoved": "YES",
            "DeidentificationMethodCodeSequence": [item(CodeValue="replace_recognizable")],
            "ReferencedStudySequence": [],
        },
        None,
    ),
}


def written(folder, options, change=None):
    for path in write_series(folder / "images", VOLUME, **options):
        if change:
            change(dataset := pydicom.dcmread(path))
            dataset.save_as(path)
    study = load_study(folder / "images")
    write_dicom_seg(folder / "seg", study, LABELS, SEGMENTS)
    return study, folder / "seg"


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.parametrize("flaw", FLAWS)
def test_dciodvfy_accepts_it(tmp_path, flaw):
    checked = subprocess.run(
        ["dciodvfy", written(tmp_path, *FLAWS[flaw])[1]], capture_output=True, check=False
    )
    lines = checked.stderr.decode(errors="replace").splitlines()
    assert "Segmentation" in lines
    assert [line for line in lines if "Error" in line] == []


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_frame_lies_on_the_slice_that_it_cites(tmp_path, flaw):
    study, path = written(tmp_path, *FLAWS[flaw])
    assert study.mask_files(path) == [path]
    for number in SEGMENTS:
        read = resample(read_region(path, number), VOLUME.grid, nearest=True)
        assert np.array_equal(read.array > 0, LABELS.array == number)
    seg, files = pydicom.dcmread(path), {one.SOPInstanceUID: one for one in map(pydicom.dcmread, study.files)}
    cited = seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    assert sorted(one.ReferencedSOPInstanceUID for one in cited) == sorted(files)
    for groups in seg.PerFrameFunctionalGroupsSequence:
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        source = files[reference.ReferencedSOPInstanceUID]
        assert reference.ReferencedSOPClassUID == source.SOPClassUID
        if "NumberOfFrames" in source:
            source = source.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1]
            source = source.PlanePositionSequence[0]
        assert np.allclose(groups.PlanePositionSequence[0].ImagePositionPatient, source.ImagePositionPatient)


def test_valid_tags_are_kept_and_invalid_ones_are_left_empty(tmp_path):
    tags = {"PatientSex": "U", "PatientBirthDate": "19600231", "AccessionNumber": "A17", "StudyTime": "1200"}
    seg = pydicom.dcmread(written(tmp_path, tags | {"LossyImageCompression": "01"})[1])
    assert (seg.PatientName, seg.PatientID, seg.PatientAge) == ("Müller^Hildegard", "MRN4711", "061Y")
    assert [seg.get(keyword) or "" for keyword in tags] == ["", "", "A17", "1200"]
    assert (seg.StudyInstanceUID, seg.LossyImageCompression) == (uid("MRN4711", "20200102"), "01")


@pytest.mark.parametrize(
    ("options", "change", "reason"),
    [
        ({"SeriesInstanceUID": None}, None, "Series Instance UID is missing"),
        ({"StudyInstanceUID": "Hildegard.1"}, None, "Study Instance UID is invalid"),
        (
            {},
            lambda one: setattr(one, "SOPInstanceUID", f"1.2.0{one.InstanceNumber}"),
            "SOP Instance UID is inv",
        ),
        ({}, lambda one: setattr(one, "SOPInstanceUID", "1.2.3"), "share a SOP Instance UID"),
    ],
)
def test_images_that_cannot_be_cited_give_the_reason_and_no_name(tmp_path, options, change, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        written(tmp_path, options, change)
    assert "Hildegard" not in str(refusal.value) and tmp_path.name not in str(refusal.value)
    assert not (tmp_path / "seg").exists()


def test_a_seg_from_another_frame_of_reference_is_refused(tmp_path):
    _, seg = written(tmp_path, {})
    write_series(tmp_path / "same", VOLUME, "AX FLAIR", 2)
    write_series(tmp_path / "later", VOLUME, StudyDate="20230101")
    (tmp_path / "cases.csv").write_text("case,t1,seg\nsame,same,seg\nlater,later,seg")
    same, later = list_cases(tmp_path / "cases.csv")
    assert [same.reference()] == load_study(same.study).mask_files(seg) == [seg]
    for use in (
        later.reference,
        lambda: load_study(later.study).mask_files(seg),
        lambda: load_study({**later.study, "brain_mask": seg}),
    ):
        with pytest.raises(InputError, match="another frame of reference"):
            use()
