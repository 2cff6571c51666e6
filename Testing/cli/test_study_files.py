import json

import nibabel
import numpy as np
import pytest
from dicom_files import write_study

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.cases import list_cases
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import read_tumor_mask
from brainrl.imaging.resample import resample
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.storage.models import SHIPPED, read_card, read_weights, save_model


@pytest.fixture(scope="module")
def volumes():
    return phantom_study(0, sequences=("t1ce", "flair"), spacing_mm=2)[0]


def test_a_dicom_study_gets_a_report_and_a_seg_that_can_be_refined_again(volumes, tmp_path):
    write_study(tmp_path / "dicom", volumes)
    out = tmp_path / "case 7"
    first = jobs.segment(tmp_path / "dicom", out)
    labels = read_volume(out / "segmentation.nii.gz")
    read_back = resample(read_tumor_mask(out / "segmentation.dcm"), labels.grid, nearest=True)
    assert len(np.unique(labels.array)) == 4
    assert np.array_equal(read_back.array, labels.array)
    page = (out / "report.html").read_text()
    assert ("case 7" in page, str(tmp_path) in page) == (True, False)
    again = jobs.segment(tmp_path / "dicom", mask=out / "segmentation.dcm")
    assert again.volumes_ml["whole"] == pytest.approx(first.volumes_ml["whole"], rel=0.1)
    write_study(tmp_path / "other", volumes, PatientID="another", PatientName="Another^Person")
    with pytest.raises(InputError, match="different patients"):
        jobs.segment(tmp_path / "other", mask=out / "segmentation.dcm")


def test_an_outline_written_beside_its_images_is_no_reference(volumes, tmp_path, save_case):
    case = save_case(tmp_path / "case", volumes)
    labels = jobs.segment(case, case).labels
    assert list_cases(case)[0].references() == []
    write_volume(Volume(labels.array.clip(0, 1), labels.affine), case / "segmentation.nii.gz")
    assert list_cases(case)[0].references() == [case / "segmentation.nii.gz"]


def test_a_header_that_contradicts_itself_is_named_in_the_result(volumes, tmp_path):
    image = nibabel.Nifti1Image(volumes["flair"].array, volumes["flair"].affine)
    image.set_qform(np.diag([-1, 1, 1, 1]) @ volumes["flair"].affine, code="scanner")
    image.to_filename(tmp_path / "flair.nii")
    jobs.localize({"flair": tmp_path / "flair.nii"}, tmp_path / "out")
    warnings = json.loads((tmp_path / "out" / "result.json").read_text())["warnings"]
    assert any("qform" in warning for warning in warnings)


def test_a_model_that_is_trained_over_is_kept(tmp_path):
    for value in (1, 1, 2):
        save_model(tmp_path, read_card(SHIPPED / "tumor"), {"layer": np.full(3, value, np.float32)})
    assert [read_weights(folder)["layer"][0] for folder in (tmp_path, *tmp_path.glob("earlier-*"))] == [2, 1]
    assert read_card(tmp_path / "earlier-1").task == "tumor"


def test_jobs_on_one_study_share_a_folder_and_another_study_does_not(volumes, tmp_path):
    jobs.localize(volumes, tmp_path)
    jobs.segment(volumes, tmp_path)
    assert {"gradcam.nii.gz", "segmentation.nii.gz"} <= {path.name for path in tmp_path.iterdir()}
    assert not (tmp_path / "earlier-1").exists()
    jobs.segment(phantom_study(1, sequences=("flair",), spacing_mm=2)[0], tmp_path)
    assert not (tmp_path / "gradcam.nii.gz").exists()
    kept = {path.name for path in (tmp_path / "earlier-1").iterdir()}
    assert kept == {
        "gradcam.nii.gz",
        "segmentation.nii.gz",
        "preview.png",
        "report.html",
        "result.json",
        "result-localize",
    }


def test_a_missing_dicom_seg_is_explained_by_its_true_reason(volumes, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise InputError("the slices are unevenly spaced")

    write_study(tmp_path / "dicom", {"flair": volumes["flair"]})
    monkeypatch.setattr("brainrl.imaging.dicom_export.write_dicom_seg", refuse)
    jobs.segment(tmp_path / "dicom", tmp_path / "out")
    warnings = json.loads((tmp_path / "out/result.json").read_text())["warnings"]
    assert "No DICOM SEG was written: the slices are unevenly spaced." in warnings
