import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from orientations import axis_orders, flips, random_volume, restored

from brainrl.errors import InputError
from brainrl.imaging.finding.layouts import find_sequences
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.formats.limits import checked_shape
from brainrl.imaging.geometry import Volume, translation
from brainrl.imaging.sequences import role_of
from brainrl.imaging.study import load_study


@given(st.integers(0, 10_000), axis_orders, flips, st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]))
def test_every_format_gives_the_same_volume(tmp_path_factory, seed, order, flipped, suffix):
    folder, volume = tmp_path_factory.mktemp("formats"), restored(random_volume(seed), order, flipped)
    write_volume(volume, folder / "ours.nii.gz")
    sitk.WriteImage(sitk.ReadImage(folder / "ours.nii.gz"), folder / f"theirs{suffix}")
    read = read_volume(folder / f"theirs{suffix}")
    assert np.array_equal(read.array, volume.array)
    assert np.allclose(read.affine, volume.affine, atol=1e-3)


def test_scale_slope_trailing_axis_and_meters(tmp_path):
    image = nibabel.Nifti1Image(np.arange(8, dtype=np.int16).reshape(2, 2, 2, 1), np.diag([0.002] * 3 + [1]))
    image.header.set_slope_inter(0.5, 10)
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "größe 1.nii")
    volume = read_volume(tmp_path / "größe 1.nii")
    assert np.array_equal(volume.array, np.arange(8).reshape(2, 2, 2) / 2 + 10)
    assert np.allclose(volume.grid.spacing_mm, 2)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_truncated_file_is_refused(tmp_path, suffix, capfd):
    path = tmp_path / f"cut{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(np.random.default_rng(0).random((20, 20, 20))), path)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"cut.*truncated"):
        read_volume(path)
    assert capfd.readouterr().err == ""


def test_other_images_are_refused_from_their_header(tmp_path):
    nibabel.Nifti1Image(np.ones((2, 2, 2, 3), np.int16), np.eye(4)).to_filename(tmp_path / "series.nii")
    nibabel.Nifti1Image(np.ones((2, 2, 2), np.int16), None).to_filename(tmp_path / "unoriented.nii")
    sitk.WriteImage(sitk.Image([2, 2, 2], sitk.sitkVectorUInt8, 3), tmp_path / "color.nrrd")
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    causes = {"series.nii": "3 volumes", "unoriented.nii": "left", "color.nrrd": "RGB", "huge.nii": "limit"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_volume(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("BraTS19_2013_3_1_t1ce.nii.gz", "t1ce"),
        ("BraTS-GLI-00000-000-t1n.nii.gz", "t1"),
        ("BraTS-GLI-00000-000-t1c.nii.gz", "t1ce"),
        ("BraTS-GLI-00000-000-t2f.nii.gz", "flair"),
        ("BraTS-GLI-00000-000-t2w.nii.gz", "t2"),
        ("sub-01_T1w.nii", "t1"),
        ("sub-01_ce-gadolinium_T1w.nii", "t1ce"),
        ("UCSF-PDGM-0004_T1gad_bias.nii.gz", "t1ce"),
        ("AX T1 +C", "t1ce"),
        ("T1_pre_contrast.nrrd", "t1"),
        ("Ax T2 FLAIR", "flair"),
        ("FLAIR_T2.MHA", "flair"),
        ("T1 FLAIR post", "t1ce"),
        ("sub-01_ses-post_T1w", "t1"),
        ("T1_post_op", "t1"),
        ("t1_wo_contrast", "t1"),
        ("sub-01_space-T1w_FLAIR", "flair"),
        ("FLAIR_to_T1", "flair"),
        ("T1Gd_MPRAGE", "t1ce"),
        ("post_contrast_T1", "t1ce"),
        ("cT1", "t1ce"),
        ("3DT1", "t1"),
        ("AxT2FLAIR", "flair"),
        ("t2_tirm_tra_dark-fluid", "flair"),
        ("T2_star", None),
        ("P01_post_t1", None),
        ("P01_t1_flair.nii.gz", None),
        ("case_seg.nii.gz", "seg"),
        ("case_t1_mask.nii.gz", None),
        ("notes.nii", None),
    ],
)
def test_names_tell_sequences(name, role):
    assert role_of(name) == role


def test_an_ambiguous_folder_lists_its_candidates_and_an_option_settles_it(tmp_path):
    for name in ("a_t1.nii", "b_T1.NII", "a_flair.nii", "._a_flair.nii", "a_seg.nii"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"a_t1.nii, b_T1.NII.*--t1"):
        find_sequences(tmp_path)
    found = find_sequences(tmp_path, {"t1ce": tmp_path / "b_T1.NII"})
    assert {name: path.name for name, path in found.items()} == {
        "t1": "a_t1.nii",
        "t1ce": "b_T1.NII",
        "flair": "a_flair.nii",
    }


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_one_wrong_bit_in_a_compressed_file_is_noticed(tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    voxels = np.random.default_rng(0).integers(256, size=(30, 30, 30), dtype=np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path, useCompression=True)
    assert np.array_equal(read_volume(path).array, voxels.T)
    content = bytearray(path.read_bytes())
    content[10_000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_volume(path)


def test_a_nrrd_without_orientation_is_refused(tmp_path):
    (tmp_path / "bare.nrrd").write_bytes(
        b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 2 2\nencoding: raw\n\n12345678"
    )
    with pytest.raises(InputError, match="left cannot be told"):
        read_volume(tmp_path / "bare.nrrd")


@pytest.mark.parametrize("case", ["P01_post", "visit_t1", "seg_trial"])
def test_the_cases_own_name_tells_no_sequence(tmp_path, case):
    (tmp_path / case).mkdir()
    for sequence in ("t1", "flair"):
        (tmp_path / case / f"{case}_{sequence}.nii").touch()
    assert {name: path.stem for name, path in find_sequences(tmp_path / case).items()} == {
        "t1": f"{case}_t1",
        "flair": f"{case}_flair",
    }


@pytest.mark.parametrize(
    ("qform", "warning"),
    [(np.diag([-1, 1, 1, 1]), "which side is left"), (translation([0, 30, 0]), "30 mm"), (np.eye(4), None)],
)
def test_the_sform_counts_and_a_qform_that_disagrees_is_reported(tmp_path, qform, warning):
    image = nibabel.Nifti1Image(np.arange(64, dtype=np.int16).reshape(4, 4, 4), np.eye(4))
    image.set_qform(qform, code="scanner", update_affine=False)
    image.to_filename(tmp_path / "t1.nii")
    study = load_study(tmp_path)
    assert np.array_equal(study.reference.affine, np.eye(4))
    assert [warning in text for text in study.warnings] == [True] * bool(warning)


@pytest.mark.parametrize("name", ["größe 脑 1.NRRD", "größe 脑 1.Mha", "größe 脑 1.NII.gz"])
def test_one_slice_under_any_name_is_a_volume(tmp_path, name):
    volume = random_volume(1)
    flat, plain = Volume(volume.array[:, :1], volume.affine), tmp_path / name.lower()
    write_volume(flat, tmp_path / "ours.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "ours.nii"), plain)
    read = load_study({"t1": plain.rename(tmp_path / name)}).reference
    assert np.array_equal(read.array, flat.array)
    assert np.allclose(read.affine, flat.affine, atol=1e-3)


def test_a_two_dimensional_nifti_file_keeps_its_plane(tmp_path):
    coronal = np.eye(4)[:, [0, 2, 1, 3]]
    nibabel.Nifti1Image(np.arange(12, dtype=np.int16).reshape(4, 3), coronal).to_filename(tmp_path / "t1.nii")
    assert load_study(tmp_path).reference.grid.isotropic().shape == (4, 1, 3)


def test_half_a_millimeter_over_a_whole_head_is_within_the_limit():
    assert checked_shape("head", (512, 600, 600), 1) == (512, 600, 600)


def test_what_declares_itself_no_scan_is_refused(tmp_path):
    labels = nibabel.Nifti1Image(np.arange(8, dtype=np.int16).reshape(2, 2, 2), np.eye(4))
    labels.header.set_intent("label")
    labels.to_filename(tmp_path / "atlas.nii")
    sitk.WriteImage(sitk.Image([4, 4], sitk.sitkUInt8), tmp_path / "slice.png")
    for name, cause in {"atlas.nii": "label map", "slice.png": "left cannot be told"}.items():
        with pytest.raises(InputError, match=cause):
            load_study({"t1": tmp_path / name})


@pytest.mark.parametrize(
    ("name", "role"),
    [("t1_mpr_KM", "t1ce"), ("t1_vor_KM", "t1"), ("T1 pré gado", "t1"), ("POST_AX_T1", None)],
)
def test_contrast_in_a_converted_series_name(name, role):
    assert role_of(f"{name}.nii") == role


def test_analyze_has_no_sides_and_a_nifti_pair_has(tmp_path):
    voxels = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    nibabel.Nifti1Pair(voxels, np.eye(4)).to_filename(tmp_path / "pair.img")
    nibabel.AnalyzeImage(voxels, np.eye(4)).to_filename(tmp_path / "old.img")
    assert np.array_equal(read_volume(tmp_path / "pair.img").affine, np.eye(4))
    with pytest.raises(InputError, match="left cannot be told from right"):
        read_volume(tmp_path / "old.img")
