"""Our features against the real pyradiomics, where it is installed."""

import logging

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from brainrl import jobs
from brainrl.imaging.geometry import Volume
from brainrl.measure.radiomics.itk import as_itk
from brainrl.measure.radiomics.names import FEATURES

featureextractor = pytest.importorskip("radiomics.featureextractor")
logging.getLogger("radiomics").setLevel(logging.CRITICAL)
pytestmark = pytest.mark.filterwarnings("ignore:::radiomics")

AFFINE = np.diag([0.8, -1.1, 2.5, 1])


def reference(image, mask, parameters):
    values = featureextractor.RadiomicsFeatureExtractor(*filter(None, [parameters])).execute(image, mask)
    return {name: float(value) for name, value in values.items() if not name.startswith("diagnostics")}


def assert_same(image, mask, parameters):
    ours = jobs.radiomics(Volume(image, AFFINE), Volume(mask, AFFINE), params=parameters)
    theirs = reference(
        as_itk(Volume(image, AFFINE)), as_itk(Volume(mask.astype(np.uint8), AFFINE)), parameters
    )
    assert set(ours) == set(theirs)
    assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-7, nan_ok=True)


def lesion(seed, shape=(22, 19, 11)):
    rng = np.random.default_rng(seed)
    image = ndimage.gaussian_filter(rng.normal(size=shape), 1) * 400 + 100
    return image, ndimage.gaussian_filter(rng.normal(size=shape), 1.5) > 0


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_the_defaults_give_pyradiomics_107_columns_in_its_order(dtype):
    image, mask = lesion(0)
    image, mask = Volume(image.astype(dtype), AFFINE), Volume(mask.astype(np.uint8), AFFINE)
    ours, theirs = jobs.radiomics(image, mask), reference(as_itk(image), as_itk(mask), None)
    assert len(ours) == 107
    assert list(ours) == list(theirs)
    assert ours == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize(
    "setting",
    [
        {"binWidth": 0.7},
        {"binCount": 16},
        {"binWidth": 5000, "voxelArrayShift": 300},
        {"normalize": True, "normalizeScale": 100, "removeOutliers": 1.5, "binWidth": 5},
        {"resampledPixelSpacing": [1, 1, 1]},
        {"resampledPixelSpacing": [2, 2, 0], "interpolator": "sitkLinear", "padDistance": 1},
        {"resegmentRange": [-1, 1.5], "resegmentMode": "sigma"},
        {"resegmentRange": [0.2], "resegmentMode": "relative", "resegmentShape": True},
        {"resegmentRange": [50, 180]},
        {"distances": [1, 3], "gldm_a": 1},
        {"distances": [2]},
        *({"force2D": True, "force2Ddimension": axis} for axis in range(3)),
        *({"weightingNorm": norm} for norm in ("manhattan", "euclidean", "infinity", "no_weighting")),
    ],
    ids=str,
)
def test_each_setting_matches(setting):
    image, mask = lesion(1)
    assert_same(
        image / (5 if setting.get("binWidth") == 0.7 else 1),
        mask,
        {"setting": setting, "featureClass": dict.fromkeys(FEATURES)},
    )


@pytest.mark.parametrize("seed", range(24))
def test_ragged_sparse_and_flat_regions_match(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(4, 9), rng.integers(4, 9), rng.choice([1, 2, 6]))
    mask = rng.random(shape) < rng.choice([0.25, 0.5, 0.95])
    mask[:2, :2, 0], mask[-1, -1, -1] = True, False
    assert_same(rng.normal(0, 90, shape).round(), mask, None)


def test_a_ball_with_many_equally_distant_vertices_matches():
    radii = np.linalg.norm(
        (np.indices((44, 34, 16)).T - [21.5, 16.5, 7.5]) * np.abs(AFFINE.diagonal()[:3]), axis=-1
    ).T
    assert_same(radii, radii < 16, {"featureClass": {"shape": None}})


def test_chosen_features_and_settings_of_the_original_image_match():
    chosen = {"glcm": ["Idm", "MCC"], "firstorder": [], "shape": ["Sphericity"]}
    assert_same(*lesion(2), {"featureClass": chosen, "imageType": {"Original": {"binWidth": 10}}})


def test_filtered_images_are_handed_to_pyradiomics():
    types = {"Original": {}, "LoG": {"sigma": [2.0]}, "Wavelet": {}, "SquareRoot": {}}
    assert_same(
        *lesion(3), {"imageType": types, "featureClass": {"firstorder": ["Mean", "StandardDeviation"]}}
    )


def test_a_real_tumor_matches_in_each_region(real_data):
    case = real_data / "original" / "BraTS19_2013_3_1"
    ours = jobs.study_radiomics(case, next(case.glob("*_seg.nii.gz")))
    labels = sitk.ReadImage(next(case.glob("*_seg.nii.gz")))
    regions = {
        "t2_whole": labels > 0,
        "flair_core": (labels == 1) | (labels == 4),
        "t1ce_enhancing": labels == 4,
    }
    for prefix, mask in regions.items():
        theirs = reference(sitk.ReadImage(next(case.glob(f"*_{prefix.split('_')[0]}.nii.gz"))), mask, None)
        assert {name: ours[f"{prefix}_{name}"] for name in theirs} == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [2, 2, 2]}])
def test_a_raw_clinical_scan_matches(real_data, setting):
    files = [
        str(real_data / "reference" / "pyradiomics" / f"brain1_{part}.nrrd") for part in ("image", "label")
    ]
    parameters = {"setting": {"binWidth": 25, **setting}, "featureClass": dict.fromkeys(FEATURES)}
    assert jobs.radiomics(*files, params=parameters) == pytest.approx(reference(*files, parameters), rel=1e-6)
