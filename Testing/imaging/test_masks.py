import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import write_series
from orientations import random_volume, restored

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.cases import list_cases
from brainrl.imaging.dicom_export import write_dicom_seg
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import LPS_TO_RAS, Volume, transform_points
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.masks import read_mask, read_region, read_tumor_mask
from brainrl.imaging.reference import CORE_ONLY, WHOLE_ONLY, Reference
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study
from brainrl.targets import part_named

PARTS = {1: part_named("necrosis"), 2: part_named("edema"), 3: part_named("enhancing")}
LABELS = np.zeros((12, 11, 10), np.uint8)
LABELS[1:10, 2:10, 1:8], LABELS[3:8, 3:8, 2:6], LABELS[4:6, 4:7, 3:5] = 2, 3, 1
IMAGE = np.random.default_rng(0).integers(1, 999, LABELS.shape).astype(np.int16)


def save_segments(path, segments, layered):
    """As Slicer does: each segment's value is its position, and overlapping ones go into layers."""
    masks = np.array(list(segments.values()), np.uint8).T
    values = [1] * len(segments) if layered else range(1, len(segments) + 1)
    image = sitk.GetImageFromArray(masks if layered else (masks * values).sum(axis=-1).astype(np.uint8))
    for index, (name, value) in enumerate(zip(segments, values, strict=True)):
        fields = {"ID": f"2.25.{index}", "Name": name, "LabelValue": value, "Layer": index * layered}
        for key, text in fields.items():
            image.SetMetaData(f"Segment{index}_{key}", str(text))
    sitk.WriteImage(image, path, useCompression=True)
    return path


def side(name):
    return 1 if "left" in name.lower() else 2 if "right" in name.lower() else None


@pytest.mark.parametrize(
    ("segments", "layered", "expected"),
    [
        ({"Enhancing tumor": LABELS == 3, "NCR/NET": LABELS == 1, "Oedema": LABELS == 2}, False, LABELS),
        (
            {"ET": LABELS == 3, "Brain": LABELS < 9, "whole_tumor": LABELS, "Tumor core": LABELS % 2},
            True,
            LABELS,
        ),
        ({"Necrosis": LABELS == 1, "enhancing": LABELS % 2, "Tumor": LABELS}, True, LABELS),
        ({"Segment_3": LABELS == 3, "Segment_1": LABELS == 1, "Segment_2": LABELS == 2}, False, LABELS),
        (
            {"Non-enhancing core": LABELS == 1, "Edema": LABELS == 2, "Enhancing tumor": LABELS == 3},
            False,
            LABELS,
        ),
        ({"my outline": LABELS}, False, 2 * (LABELS > 0)),
    ],
)
def test_segments_get_their_labels_from_their_names(tmp_path, segments, layered, expected):
    path = save_segments(tmp_path / "a.seg.nrrd", {name: one > 0 for name, one in segments.items()}, layered)
    mask = read_tumor_mask(path)
    assert np.array_equal(mask.array, expected)
    assert np.allclose(mask.affine, LPS_TO_RAS)


def test_names_that_do_not_tell_are_refused(tmp_path):
    for names, cause in [
        (["Edema", "spot"], "'spot' does not tell"),
        (["Brain", "Ventricles"], "none of its segments"),
        (["Necrosis", "Edema", "Tumor"], "'Tumor' could be"),
    ]:
        path = save_segments(tmp_path / "a.seg.nrrd", {n: k == LABELS for k, n in enumerate(names, 1)}, False)
        with pytest.raises(InputError, match=cause):
            read_tumor_mask(path)
    with pytest.raises(InputError, match="label map"):
        load_study({"t1": path})


def test_a_caller_gives_names_its_own_meaning_or_picks_one(tmp_path):
    path = save_segments(tmp_path / "a.seg.nrrd", {"Right HC": LABELS == 1, "left HC": LABELS == 2}, False)
    assert np.array_equal(read_mask(path, side).array, np.array([0, 2, 1, 0])[LABELS])
    assert np.array_equal(read_region(path, 2).array, 2 * (LABELS == 2))
    image = Volume(IMAGE, LPS_TO_RAS)
    assert jobs.radiomics(image, path, label="LEFT hc") == jobs.radiomics(
        image, Volume(LABELS == 2, LPS_TO_RAS)
    )


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize(
    ("order", "flip", "tilt"), [((0, 1, 2), False, 0), ((2, 0, 1), True, 0), ((0, 1, 2), True, 0.3)]
)
def test_an_exported_seg_lies_on_its_images(tmp_path, enhanced, order, flip, tilt):
    affine = random_volume(5).affine
    affine[:3, 2] += tilt * affine[:3, 1]
    labels = Volume(LABELS * (np.arange(10) != 6).astype(np.uint8), affine)  # With a gap in it.
    files = write_series(
        tmp_path / "in", restored(Volume(IMAGE, affine), order, (False, False, flip)), enhanced=enhanced
    )
    write_dicom_seg(tmp_path / "seg.dcm", load_study(tmp_path / "in"), labels, PARTS)
    assert np.array_equal(
        resample(read_tumor_mask(tmp_path / "seg.dcm"), labels.grid, nearest=True).array, labels.array
    )

    # And without our reader: by each frame's own position, and by the source image that it refers to.
    seg, sources = (
        pydicom.dcmread(tmp_path / "seg.dcm"),
        {one.SOPInstanceUID: one for one in map(pydicom.dcmread, files)},
    )
    shared, marked = seg.SharedFunctionalGroupsSequence[0], 0
    for frame, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        to_lps = highdicom.spatial.PixelToReferenceTransformer(
            image_position=frame.PlanePositionSequence[0].ImagePositionPatient,
            image_orientation=shared.PlaneOrientationSequence[0].ImageOrientationPatient,
            pixel_spacing=shared.PixelMeasuresSequence[0].PixelSpacing,
        )
        ijk = labels.grid.to_ijk(transform_points(LPS_TO_RAS, to_lps(np.argwhere(pixels)[:, ::-1])))
        assert np.allclose(ijk, ijk.round(), atol=0.01)
        voxels = tuple(ijk.round().astype(int).T)
        assert set(labels.array[voxels]) == {frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber}
        link = frame.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[link.ReferencedSOPInstanceUID].pixel_array
        source = source[link.ReferencedFrameNumber - 1] if enhanced else source
        assert np.array_equal(source[pixels > 0], IMAGE[voxels])
        marked += len(ijk)
    assert marked == np.count_nonzero(labels.array)
    assert seg.PatientName == "Müller^Hildegard"
    assert [one.SegmentedPropertyTypeCodeSequence[0].CodeValue for one in seg.SegmentSequence] == [
        "108369006", "79654002", "108369006",
    ]  # fmt: skip


def test_sides_are_coded_and_an_empty_or_undivided_outline_is_written(tmp_path):
    write_series(tmp_path / "in", Volume(IMAGE, np.eye(4)))
    study, path = load_study(tmp_path / "in"), tmp_path / "seg.dcm"
    write_dicom_seg(
        path,
        study,
        Volume(LABELS % 3, np.eye(4)),
        {1: part_named("left hippocampus"), 2: part_named("right hippocampus")},
    )
    seg = pydicom.dcmread(path)
    seg.SegmentSequence[0].SegmentLabel = seg.SegmentSequence[1].SegmentLabel = "HC"
    seg.save_as(path)
    assert np.array_equal(
        resample(read_mask(path, side), study.reference.grid, nearest=True).array, LABELS % 3
    )
    for labels in (2 * (LABELS > 0), 0 * LABELS):
        write_dicom_seg(path, study, Volume(labels, np.eye(4)), {2: part_named("whole")})
        assert np.array_equal(
            resample(read_tumor_mask(path), study.reference.grid, nearest=True).array, labels
        )
    with pytest.raises(InputError, match="segmentation"):
        load_study({"t1": path})
    assert not load_study({"t1": study.reference}).is_dicom


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_another_programs_seg_is_the_cases_reference_and_ours_is_not(tmp_path, kind):
    folder, image = tmp_path / "P1", Volume(IMAGE, np.diag([1.0, 1, 2, 1]))
    blank = dict.fromkeys(["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime"], "")
    sources = [pydicom.dcmread(file) for file in write_series(folder / "t1", image, **blank)]
    tissue = pydicom.sr.codes.SCT.Tissue
    highdicom.seg.Segmentation(
        sources, np.array([0, 3, 2, 1], np.uint8)[LABELS].T, kind,
        [highdicom.seg.SegmentDescription(n, PARTS[4 - n].title, tissue, tissue, "MANUAL") for n in PARTS],
        highdicom.UID(), 300, highdicom.UID(), 1, "Other", "Editor", "1", "1",
    ).save_as(folder / "outline")  # fmt: skip
    write_dicom_seg(folder / "segmentation.dcm", load_study(folder), Volume(LABELS, image.affine), PARTS)
    (case,) = list_cases(tmp_path)
    assert np.array_equal(resample(read_tumor_mask(case.reference()), image.grid, nearest=True).array, LABELS)
    row = jobs.study_radiomics(case.study, case.reference())
    assert row["t1_core_original_firstorder_Mean"] == pytest.approx(IMAGE[LABELS % 2 == 1].mean())


def test_a_users_brain_mask_may_be_a_file_or_a_volume(tmp_path):
    image, brain = Volume(IMAGE, np.eye(4)), Volume((LABELS > 0) * 0.8 + 0.1, np.eye(4))
    write_volume(brain, tmp_path / "brain.nii")
    for source in (brain, tmp_path / "brain.nii"):
        study = load_study({"t1": image, "brain_mask": source})
        assert np.array_equal(study.brain_mask.array, LABELS > 0)
    assert (study.inputs["brain_mask"], study.files) == ("brain.nii", [tmp_path / "brain.nii"])
    with pytest.raises(InputError, match="brain mask is empty"):
        load_study({"t1": image, "brain_mask": Volume(0 * LABELS, np.eye(4))})


def test_layers_as_slicer_stores_them_on_a_list_axis(tmp_path):
    header = (
        "NRRD0004\ntype: unsigned char\ndimension: 4\nspace: left-posterior-superior\nsizes: 2 12 11 10\n"
        "space directions: none (-1,0,0) (0,-2,0) (0,0,3)\nkinds: list domain domain domain\nencoding: raw\n"
        "space origin: (5,6,7)\n"
    )
    for index, (name, layer, value) in enumerate([("Tumor", 0, 1), ("Necrosis", 1, 1), ("Enhancing", 1, 2)]):
        fields = {"ID": f"Segment_{index + 1}", "Name": name, "Layer": layer, "LabelValue": value}
        header += "".join(f"Segment{index}_{key}:={text}\n" for key, text in fields.items())
    layers = np.array([LABELS > 0, np.array([0, 1, 0, 2])[LABELS]], np.uint8)
    (tmp_path / "a.seg.nrrd").write_bytes(f"{header}\n".encode() + layers.tobytes("F"))
    mask = read_tumor_mask(tmp_path / "a.seg.nrrd")
    assert np.array_equal(mask.array, LABELS)
    assert np.allclose(mask.grid.to_ras_mm((1, 1, 1)), (-4, -4, 10))


@pytest.mark.parametrize("ending", ["-seg", "_seg", ""])
def test_the_cavity_of_a_treated_glioma_is_left_out(tmp_path, ending):
    path = tmp_path / f"BraTS-GLI-00000-100{ending}.nii.gz"
    write_volume(Volume(np.uint8([0, 1, 2, 4])[LABELS], np.eye(4)), path)
    mask = read_tumor_mask(path)
    assert mask.regions == REGIONS
    assert np.array_equal(mask.array, LABELS % 3)


@pytest.mark.parametrize(
    ("name", "is_whole"),
    [
        ("Non-enhancing tumor", True),
        ("nonenhancing_glioma", True),
        ("Non-enhancing core", False),
        ("Non-enhancing tumor core", False),
        ("Necrosis", False),
    ],
)
def test_a_lone_non_enhancing_tumor_is_the_whole_tumor(tmp_path, name, is_whole):
    mask = read_tumor_mask(save_segments(tmp_path / "a.seg.nrrd", {name: LABELS > 0}, False))
    assert mask.regions == (WHOLE_ONLY if is_whole else CORE_ONLY)
    assert np.array_equal(mask.array, (LABELS > 0) * (2 if is_whole else 1))
    path = save_segments(tmp_path / "b.seg.nrrd", {name: LABELS == 1, "Edema": LABELS == 2}, False)
    assert np.array_equal(read_tumor_mask(path).array, LABELS % 3)


def test_an_export_keeps_the_labels_and_the_regions_of_a_reference(tmp_path):
    study, sides = {"t1": Volume(IMAGE, np.eye(4))}, np.zeros_like(LABELS)
    sides[1:3], sides[8:10] = 1, 2
    jobs.export_case(study, tmp_path / "a", mask=Volume(sides, np.eye(4)))
    assert np.array_equal(read_volume(tmp_path / "a/a_seg.nii.gz").array, sides)
    jobs.export_case(study, tmp_path / "b", mask=Reference(sides % 2, np.eye(4), regions=CORE_ONLY))
    assert read_tumor_mask(tmp_path / "b/b_seg.nii.gz").regions == CORE_ONLY
