"""The shipped model on real scans that it was not trained on."""

import numpy as np
import pytest

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.formats.io import read_volume
from brainrl.imaging.geometry import bounds_iou
from brainrl.imaging.labels import components
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.resample import values_at
from brainrl.imaging.study import load_study


def largest_lesion_iou(box, labels):
    return bounds_iou(labels.grid.bounds_of(box), components(labels.array > 0)[0].bounds)


def test_an_original_brats_study(real_data):
    case = real_data / "original" / "BraTS19_2013_3_1"
    top = jobs.localize(case).findings[0]
    assert largest_lesion_iou(top.box, read_volume(case / f"{case.name}_seg.nii.gz")) > 0.6


def test_a_tumor_free_brain(real_data):
    assert jobs.localize(real_data / "hippocampus3d" / "test" / "OAS1_0080").findings == []


@pytest.mark.parametrize("scan", ["brain1", "brain2"])
def test_a_raw_scan_with_its_skull(real_data, scan):
    folder = real_data / "reference" / "pyradiomics"
    result, labels = (
        jobs.localize({"t1ce": folder / f"{scan}_image.nrrd"}, keep_prepared=True),
        read_volume(folder / f"{scan}_label.nrrd"),
    )
    assert "brain extraction" in result.preprocessing
    low, high = labels.grid.bounds_of(result.findings[0].box)
    center = np.argwhere(labels.array).mean(axis=0) + 0.5
    assert ((low < center) & (center < high)).all()
    centers = np.array([finding.box.center_ras_mm for finding in result.findings])
    assert values_at(result.prepared["brain mask"], centers, nearest=True).all()


def test_clean_studies_need_no_step(real_data):
    for case in ("glioma/train/Brats17_2013_27_1", "hippocampus3d/train/OAS1_0040"):
        assert prepare(load_study(real_data / case)).steps == [
            "1 mm resampling",
            "z-scoring inside the brain",
        ]


def test_another_patients_sequence_does_not_pass_in_silence(real_data):
    first, second = (load_study(case).volumes for case in sorted((real_data / "glioma/train").iterdir())[:2])
    try:
        message = prepare(load_study({"t1ce": first["t1ce"], "flair": second["flair"]})).warnings[0]
    except InputError as error:
        message = str(error)
    assert "patient" in message
