"""The shipped model on real scans that it was not trained on."""

import numpy as np

from brainrl import jobs
from brainrl.imaging.geometry import bounds_iou
from brainrl.imaging.io import read_volume
from brainrl.imaging.labels import components


def largest_lesion_iou(box, labels):
    return bounds_iou(labels.grid.bounds_of(box), components(labels.array > 0)[0].bounds)


def test_an_original_brats_study(real_data):
    case = real_data / "original" / "BraTS19_2013_3_1"
    top = jobs.localize(case).findings[0]
    assert largest_lesion_iou(top.box, read_volume(case / f"{case.name}_seg.nii.gz")) > 0.6


def test_a_tumor_free_brain(real_data):
    assert jobs.localize(real_data / "hippocampus3d" / "test" / "OAS1_0080").findings == []


def test_a_raw_scan_with_its_skull(real_data):
    folder = real_data / "reference" / "pyradiomics"
    result, labels = (
        jobs.localize({"t1ce": folder / "brain1_image.nrrd"}),
        read_volume(folder / "brain1_label.nrrd"),
    )
    assert "brain extraction" in result.preprocessing
    low, high = labels.grid.bounds_of(result.findings[0].box)
    center = np.argwhere(labels.array).mean(axis=0) + 0.5
    assert ((low < center) & (center < high)).all()
