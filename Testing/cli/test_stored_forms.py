"""One synthetic study gives the same boxes however it is stored."""

import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_study
from orientations import restored
from scipy.spatial.transform import Rotation

from brainrl import jobs
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume, transform_points
from brainrl.imaging.synthetic.phantom import phantom_study


@pytest.fixture(scope="module")
def flair():
    return phantom_study(0, sequences=["flair"], spacing_mm=2)[0]["flair"]


@pytest.fixture(scope="module")
def box(flair):
    return jobs.localize({"flair": flair}).findings[0].box


def test_nifti_nrrd_and_dicom_give_the_same_boxes_to_a_millimeter(flair, tmp_path, brainrl_command):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xz", [12, 7], degrees=True).as_matrix()
    oblique = Volume(flair.array, turn @ flair.affine)
    nifti, nrrd, dicom = (
        tmp_path / "größe 1_flair.nii.gz",
        tmp_path / "größe 1_flair.nrrd",
        tmp_path / "Müller",
    )
    write_volume(oblique, nifti)
    sitk.WriteImage(sitk.ReadImage(nifti), nrrd)
    write_study(dicom, {"flair": restored(oblique, (1, 2, 0), (True, True, False))})
    boxes = []
    for source in (nifti, nrrd, dicom):
        assert brainrl_command("localize", source, "--out", tmp_path / "out")[0] == 0
        text = (tmp_path / "out" / "result.json").read_text()
        boxes.append([[*one["center_ras_mm"], *one["size_mm"]] for one in json.loads(text)["findings"]])
    assert len(boxes[0]) == 1
    assert np.ptp(boxes, axis=0).max() <= 1
    assert not any(private in text for private in ("ller", "Hildegard", "MRN", tmp_path.name))


def z_scored(array):
    return np.where(array > 0, (array - array[array > 0].mean()) / array[array > 0].std(), 0)


@pytest.mark.parametrize(
    ("stored", "slope", "shear"),
    [
        pytest.param(lambda array: array[..., None] * 4, 0.25, 0, id="slope and trailing axis"),
        pytest.param(lambda array: np.where(array > 0, array, np.nan), None, 0, id="NaN"),
        pytest.param(lambda array: array - 500, None, 0, id="negative"),
        pytest.param(z_scored, None, 0, id="z-scored"),
        pytest.param(np.asarray, None, 0.02, id="sheared"),
    ],
)
def test_odd_files_give_the_clean_files_box(flair, box, tmp_path, stored, slope, shear):
    skew = np.eye(4)
    skew[1, 2] = shear
    image = nibabel.Nifti1Image(stored(flair.array), skew @ flair.affine)
    image.header.set_slope_inter(slope, slope and 0)
    image.to_filename(tmp_path / "flair.nii")
    found = jobs.localize(tmp_path).findings[0].box
    tolerance_mm = 3 if shear else 1  # A sheared image is resampled onto other voxels.
    assert np.abs(found.center_ras_mm - transform_points(skew, box.center_ras_mm)).max() <= tolerance_mm
    assert np.abs(found.size_mm - box.size_mm).max() <= 2 * tolerance_mm
