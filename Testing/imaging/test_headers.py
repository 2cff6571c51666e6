"""Where each format's header puts an image, on reading and on writing."""

import json
import shutil
from contextlib import nullcontext

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_series
from hypothesis import given, settings
from hypothesis import strategies as st
from orientations import axis_orders, flips, random_volume, restored

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import LPS_TO_RAS, Volume, rotation, transform_points, translation
from brainrl.imaging.masks import read_region, read_tumor_mask
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study, load_volume
from brainrl.imaging.synthetic.phantom import phantom_study

VOLUME = random_volume(4)
SHEAR = np.eye(4) + np.outer((0, 0.27, 0, 0), (0, 0, 1, 0))
DIRECTIONS = "space directions: (1,0,0) (0,2,0) (0,0,3)\nspace origin: (4,5,6)\n"


def by_nibabel(path):
    image = nibabel.load(path)
    return Volume(np.asarray(image.dataobj), image.affine)


def by_itk(path):
    image, affine = sitk.ReadImage(path), np.eye(4)
    affine[:3] = np.c_[np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()]
    return Volume(sitk.GetArrayFromImage(image).T, LPS_TO_RAS @ affine)


def by_slicer(path):
    slicer = pytest.importorskip("slicer")
    from brainrl.scene.volumes import read_volume as read_node

    scene = slicer.vtkMRMLScene()
    node, storage = map(
        scene.AddNewNodeByClass, ("vtkMRMLScalarVolumeNode", "vtkMRMLVolumeArchetypeStorageNode")
    )
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return read_node(node)


def save(path, sform, sform_code, qform, qform_code, unit="mm"):
    image = nibabel.Nifti1Image(VOLUME.array, None)
    image.set_qform(qform, qform_code)
    image.header.set_sform(sform, sform_code)
    image.header.set_xyzt_units(unit)
    nibabel.Nifti1Image(VOLUME.array, None, image.header).to_filename(path)
    return path


def result_for(path):
    """As the jobs make one: resampled to the image's grid."""
    image = read_volume(path)
    write_volume(
        resample(Volume(image.array, image.affine), image.grid, nearest=True), path.with_name("out.nii")
    )
    return path.with_name("out.nii")


@pytest.mark.parametrize("read", [by_nibabel, by_itk, by_slicer])
@pytest.mark.parametrize(
    "forms",
    [
        (VOLUME.affine, 4, VOLUME.affine, 0),
        (np.eye(4), 0, VOLUME.affine, 2),
        (rotation([0, 0, 20]) @ translation([9, 0, 0]) @ VOLUME.affine, 4, VOLUME.affine, 1),
        (VOLUME.affine @ SHEAR, 2, VOLUME.affine, 1),
        (np.diag([0.001, 0.002, 0.003, 1]), 1, np.diag([0.001, 0.002, 0.003, 1]), 1, "meter"),
    ],
    ids=["sform", "qform", "two spaces", "sheared sform", "meters"],
)
def test_a_result_has_its_images_forms_and_so_overlays_it(tmp_path, forms, read):
    out = result_for(given_file := save(tmp_path / "in.nii", *forms))
    assert [nibabel.load(out).header[name] for name in ("sform_code", "qform_code")] == [forms[1], forms[3]]
    assert np.array_equal(read(out).affine, read(given_file).affine)
    assert np.array_equal(read(out).array, read(given_file).array)


def test_a_shear_in_the_sform_alone_gets_no_qform_that_would_misplace_it(tmp_path):
    out = result_for(given_file := save(tmp_path / "in.nii", VOLUME.affine @ SHEAR, 2, VOLUME.affine, 0))
    assert nibabel.load(out).header["qform_code"] == 0
    assert np.array_equal(by_nibabel(out).affine, by_nibabel(given_file).affine)


@pytest.mark.parametrize("read", [by_nibabel, by_itk, by_slicer])
def test_a_tilted_stack_of_dicom_is_written_at_its_true_place(tmp_path, read):
    labels = np.zeros((20, 20, 60), np.uint8)
    labels[3:9, 14:20, 50:] = 2
    tilted = Volume(labels, VOLUME.affine @ SHEAR)
    write_series(tmp_path / "dicom", tilted)
    write_volume(
        resample(tilted, load_volume(tmp_path / "dicom").grid, nearest=True), tmp_path / "out.nii.gz"
    )
    back = read(tmp_path / "out.nii.gz")
    ours, theirs = (transform_points(one.affine, np.argwhere(one.array == 2)) for one in (tilted, back))
    assert len(ours) * tilted.grid.voxel_mm3 == pytest.approx(len(theirs) * back.grid.voxel_mm3, rel=1e-4)
    assert np.allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.2)


def test_a_sheared_array_is_written_as_it_is(tmp_path):
    write_volume(Volume(VOLUME.array, VOLUME.affine @ SHEAR), path := tmp_path / "out.nii")
    assert nibabel.load(path).header["qform_code"] == 0
    assert np.allclose(by_nibabel(path).affine, VOLUME.affine @ SHEAR, atol=1e-4)


def test_a_jobs_files_have_the_codes_of_its_image(tmp_path):
    flair = phantom_study(0, spacing_mm=2)[0]["flair"]
    image = nibabel.Nifti1Image(flair.array, flair.affine)
    image.set_sform(flair.affine, "mni")
    image.to_filename(tmp_path / "flair.nii")
    jobs.segment(tmp_path / "flair.nii", tmp_path / "out")
    header = nibabel.load(tmp_path / "out/segmentation.nii.gz").header
    assert (header["sform_code"], header["qform_code"]) == (4, 0)


@pytest.mark.parametrize(
    ("signs", "is_known"), [((-1, 1, 1), False), ((-1, -1, 1), False), ((1, 1, 1), True)]
)
def test_forms_that_disagree_about_the_sides_give_no_side(tmp_path, signs, is_known):
    flair = phantom_study(0, spacing_mm=2)[0]["flair"]
    for name, array in (("flair", flair.array), ("slice", flair.array[:, 50:51])):
        image = nibabel.Nifti1Image(array, flair.affine)
        image.header.set_qform(translation([30, 0, 0]) @ np.diag([*signs, 1]) @ flair.affine, "scanner")
        image.to_filename(tmp_path / f"{name}.nii")
    assert (prepare(load_study(tmp_path / "flair.nii")).center_ras_mm is not None) == is_known
    with nullcontext() if is_known else pytest.raises(InputError, match="which side is left"):
        load_study({"t1": tmp_path / "slice.nii"})


def nrrd(folder, fields, sizes="2 2 2"):
    header = (
        f"NRRD0004\ntype: uint8\ndimension: {len(sizes.split())}\nsizes: {sizes}\n{fields}encoding: raw\n"
    )
    (folder / "t1.nrrd").write_bytes(f"{header}\n12345678".encode())
    return folder / "t1.nrrd"


def metaimage(folder, fields, sizes="2 2 2"):
    header = f"ObjectType = Image\nNDims = {len(sizes.split())}\n{fields}DimSize = {sizes}\n"
    (folder / "t1.mha").write_bytes(
        f"{header}ElementType = MET_UCHAR\nElementDataFile = LOCAL\n12345678".encode()
    )
    return folder / "t1.mha"


@pytest.mark.parametrize(
    ("write", "fields", "sizes", "cause"),
    [
        (nrrd, f"space: scanner-xyz\n{DIRECTIONS}", "2 2 2", "no orientation"),
        (nrrd, f"space: 3D-right-handed\n{DIRECTIONS}", "2 2 2", "no orientation"),
        (nrrd, "space: LPS\n", "2 2 2", "no orientation"),
        (nrrd, "space: LPS\nspacings: 1 1 1\n", "2 2 2", "no orientation"),
        (nrrd, f'space: LPS\n{DIRECTIONS}space units: "in" "in" "in"\n', "2 2 2", "unit of length, 'in'"),
        (nrrd, "space dimension: 2\nspace directions: (1,0) (0,1)\n", "4 2", "a 2D image"),
        (nrrd, "space: LPS\nspace directions: (1,0,0) (0,0,1)\n", "4 2", "a 2D image"),
        (metaimage, "", "2 2 2", "no orientation"),
        (
            metaimage,
            "TransformMatrix = 1 0 0 0 1 0 0 0 1\nAnatomicalOrientation = ???\n",
            "2 2 2",
            "no orient",
        ),
        (metaimage, "AnatomicalOrientation = LPI\n", "2 2 2", "disagree"),
        (
            metaimage,
            "TransformMatrix = 1.0 -0 0 0 1 0 0 0 1\nAnatomicalOrientation = LAI\n",
            "2 2 2",
            "disagree",
        ),
        (metaimage, "AnatomicalOrientation = RA\n", "4 2", "a 2D image"),
    ],
)
def test_a_header_that_places_nothing_in_a_patient_is_refused(tmp_path, write, fields, sizes, cause):
    with pytest.raises(InputError, match=cause):
        read_volume(write(tmp_path, fields, sizes))


@pytest.mark.parametrize(
    ("unit", "length_mm"), [("mm", 1), ("", 1), ("cm", 10), ("m", 1000), ("microns", 0.001)]
)
def test_nrrd_units_are_turned_into_millimeters(tmp_path, unit, length_mm):
    volume = read_volume(nrrd(tmp_path, f'space: RAS\n{DIRECTIONS}space units: "{unit}" "{unit}" "{unit}"\n'))
    assert np.allclose(volume.grid.to_ras_mm([1, 1, 1]), np.array([5, 7, 9]) * length_mm)


def test_metaimage_units_are_turned_into_millimeters(tmp_path):
    fields = "AnatomicalOrientation = RAI\nDistanceUnits = cm\nElementSpacing = 0.1 0.2 0.3\n"
    assert np.allclose(read_volume(metaimage(tmp_path, fields)).affine, np.diag([-1, -2, 3, 1]))


@settings(max_examples=10)
@given(st.integers(0, 9999), axis_orders, flips, st.sampled_from([".mgz", ".mgh"]))
def test_freesurfers_files_are_images_and_masks(tmp_path_factory, seed, order, flipped, suffix):
    folder, volume = tmp_path_factory.mktemp("mri"), restored(random_volume(seed), order, flipped)
    nibabel.MGHImage(volume.array, volume.affine).to_filename(path := folder / f"T1{suffix}")
    nibabel.MGHImage((volume.array % 2).astype(np.int32), volume.affine).to_filename(folder / "seg.mgz")
    study = load_study(folder)
    assert np.array_equal(study.volumes["t1"].array, volume.array) and study.reference.array.dtype.isnative
    assert np.allclose(by_itk(result_for(path)).affine, volume.affine, atol=1e-3) and not study.warnings
    assert np.array_equal(read_region(folder / "seg.mgz").array, volume.array % 2)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda content: content[:28] + bytes(2) + content[30:], "no orientation"),
        (lambda content: content[:400], "truncated"),
        (lambda content: content[:20], "truncated"),
        (lambda content: b"text" * 200, "not a FreeSurfer file"),
    ],
)
def test_a_freesurfer_file_that_cannot_be_used_is_refused(tmp_path, harm, cause):
    nibabel.MGHImage(VOLUME.array, VOLUME.affine).to_filename(path := tmp_path / "T1.mgh")
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_volume(path)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gets_the_advice_to_unpack_it(tmp_path, brainrl_command, kind):
    (case := tmp_path / "case").mkdir()
    write_volume(VOLUME, case / "t1.nii")
    packed, out = shutil.make_archive(tmp_path / "downloads/case", kind, case), tmp_path / "out.csv"
    for source in (packed, tmp_path / "downloads"):
        for command in (["segment"], ["segment", "--t1"], ["classify", "grade"], ["scan"]):
            status, _, errors = brainrl_command(*command, source, "--out", out)
            assert status != 0 and "unpack it first" in " ".join(errors.split())


@pytest.mark.parametrize("labels", [{}, {"background": 0}, {"0": "background", "1": ""}])
def test_a_description_without_labels_does_not_mean_brats_numbers(tmp_path, labels):
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T1"}, "labels": labels}))
    (tmp_path / "labelsTr").mkdir()
    write_volume(Volume(VOLUME.array % 4, VOLUME.affine), tmp_path / "labelsTr/a.nii")
    with pytest.raises(InputError, match="names no labels"):
        read_tumor_mask(tmp_path / "labelsTr/a.nii")
