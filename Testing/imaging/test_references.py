"""Which regions a tumor mask knows, and what its numbers mean."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imaging.test_masks import LABELS, save_segments
from scipy import ndimage

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import REGIONS, region_masks
from brainrl.imaging.masks import read_tumor_mask
from brainrl.imaging.reference import CORE_ONLY, WHOLE_ONLY, Reference

TRUTH = region_masks(LABELS)
PIECES = {
    "Whole tumor": LABELS > 0,
    "Tumor core": TRUTH["core"],
    "Edema": LABELS == 2,
    "Non-enhancing core": LABELS == 1,
    "Enhancing tumor": LABELS == 3,
}
_SMOOTH = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=LABELS.shape), 2)
MRI = Volume((100 + 20 * _SMOOTH / _SMOOTH.std()).astype(np.uint8), np.eye(4))


def saved(path, relabel, note=""):
    write_volume(Volume(np.array(relabel)[LABELS].astype(np.float32), np.eye(4)), path, note)
    return path


def assert_right(mask, regions):
    assert mask.regions == regions
    for region, inside in mask.masks.items():
        np.testing.assert_array_equal(inside, TRUTH[region])


@pytest.mark.parametrize(
    ("name", "relabel", "regions"),
    [
        ("a_seg", (0, 1, 2, 4), REGIONS),
        ("a_seg", (0, 1, 1, 1), WHOLE_ONLY),
        ("a_seg", (0, 4, 4, 4), WHOLE_ONLY),
        ("a_seg", (0, 1000, 1000, 1000), WHOLE_ONLY),
        ("a_seg", (0, 1, 0, 3), CORE_ONLY),
        ("BraTS-GLI-00000-000-seg", (0, 1, 2, 4), REGIONS),
        ("BraTS-GLI-00000-100-seg", (4, 1, 2, 3), REGIONS),
        ("BraTS-GLI-00000-100-seg", (0, 1, 1, 1), WHOLE_ONLY),
        ("BraTS-PED-00000-000-seg", (0, 2, 4, 1), REGIONS),
        ("BraTS-PED-00000-000-seg", (0, 3, 4, 1), REGIONS),
        ("BraTS-PED-00000-000-seg", (0, 1, 2, 3), WHOLE_ONLY),
    ],
)
def test_a_label_file_is_right_about_the_regions_that_it_knows(tmp_path, name, relabel, regions):
    assert_right(read_tumor_mask(saved(tmp_path / f"{name}.nii.gz", relabel)), regions)


@pytest.mark.parametrize(
    ("relabel", "cause"), [((0, 4, 2, 3), "both the labels 3 and 4"), ((0, 1, 2, 9), "label 9")]
)
def test_an_unknown_numbering_is_refused(tmp_path, relabel, cause):
    with pytest.raises(InputError, match=cause):
        read_tumor_mask(saved(tmp_path / "a_seg.nii", relabel))


@given(st.integers(2, 9))
def test_numbered_lesions_are_whole_tumors(count):
    labels = np.zeros((2 * count, 2, 2), np.uint8)
    labels[::2] = np.arange(1, count + 1)[:, None, None]
    mask = read_tumor_mask(Volume(labels, np.eye(4)))
    assert mask.regions == WHOLE_ONLY
    np.testing.assert_array_equal(mask.masks["whole"], labels > 0)


@pytest.mark.parametrize(
    ("names", "regions"),
    [
        (["Whole tumor"], WHOLE_ONLY),
        (["Tumor core"], ("core",)),
        (["Enhancing tumor"], ("enhancing",)),
        (["Whole tumor", "Tumor core"], ("whole", "core")),
        (["Edema", "Tumor core"], ("whole", "core")),
        (["Whole tumor", "Enhancing tumor"], ("whole", "enhancing")),
        (["Whole tumor", "Non-enhancing core"], WHOLE_ONLY),
        (["Non-enhancing core", "Enhancing tumor"], CORE_ONLY),
        (["Whole tumor", "Tumor core", "Enhancing tumor"], REGIONS),
        (["Edema", "Non-enhancing core", "Enhancing tumor"], REGIONS),
    ],
)
def test_segments_know_the_regions_that_their_names_tell(tmp_path, names, regions):
    path = save_segments(tmp_path / "a.seg.nrrd", {name: PIECES[name] for name in names}, layered=True)
    assert_right(read_tumor_mask(path), regions)


def test_our_own_file_keeps_its_regions_where_its_labels_do_not_tell(tmp_path):
    """A core that does not enhance has one label, as a whole tumor has."""
    note = Reference(LABELS, np.eye(4), regions=CORE_ONLY).note
    assert read_tumor_mask(saved(tmp_path / "a.nii.gz", (0, 1, 0, 1), note)).regions == CORE_ONLY
    assert_right(read_tumor_mask(saved(tmp_path / "edema_added.nii", (0, 1, 2, 3), note)), REGIONS)
    note = Reference(LABELS, np.eye(4), regions=REGIONS).note
    assert_right(read_tumor_mask(saved(tmp_path / "merged.nii", (0, 1, 1, 1), note)), WHOLE_ONLY)


def test_radiomics_has_no_whole_tumor_for_a_core(tmp_path):
    row = jobs.study_radiomics({"t1ce": MRI}, saved(tmp_path / "a.nii", (0, 1, 0, 3)))
    volumes = [row[f"t1ce_{region}_original_shape_VoxelVolume"] for region in REGIONS]
    np.testing.assert_array_equal(volumes, [np.nan, TRUTH["core"].sum(), TRUTH["enhancing"].sum()])


def test_an_image_is_no_mask_but_a_parcellation_is():
    for job in (lambda: read_tumor_mask(MRI), lambda: jobs.radiomics(MRI, MRI, label=100)):
        with pytest.raises(InputError, match="where a mask is needed"):
            job()
    parcels = np.arange(1, 28).reshape(3, 3, 3).repeat(4, 0).repeat(4, 1).repeat(4, 2)[:12, :11, :10]
    assert jobs.radiomics(MRI, Volume(parcels, np.eye(4)), label=14)["original_shape_VoxelVolume"] == 64
