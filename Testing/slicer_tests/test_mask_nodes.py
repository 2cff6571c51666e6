"""A mask in the scene is read as its file is."""

import numpy as np
import pytest
import slicer
from imaging.test_masks import IMAGE, LABELS, save_segments
from numpy.testing import assert_array_equal
from slicer_support.samples import add_image

from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.masks import read_tumor_mask
from brainrl.imaging.reference import CORE_ONLY, WHOLE_ONLY, Reference
from brainrl.scene.segments import read_mask


@pytest.fixture
def image(scene):
    return add_image("t1ce", Volume(IMAGE, np.eye(4)))


def painted(scene, image, segments):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(image)
    for name, inside in segments.items():
        key = node.GetSegmentation().AddEmptySegment()
        node.GetSegmentation().GetSegment(key).SetName(name)
        node.GetSegmentation().SeparateSegmentLabelmap(key)
        if inside.any():
            slicer.util.updateSegmentBinaryLabelmapFromArray(np.uint8(inside).T, node, key, image)
    return node


@pytest.mark.parametrize(
    ("segments", "expected", "regions"),
    [
        ({"Edema": LABELS > 0, "Enhancing": LABELS % 2 > 0, "Necrosis": LABELS == 1}, LABELS, REGIONS),
        ({"Enhancing": LABELS == 3, "Tumor core": LABELS % 2 > 0, "Tumor": LABELS > 0}, LABELS, REGIONS),
        ({"Non-enhancing tumor": LABELS > 0}, 2 * (LABELS > 0), WHOLE_ONLY),
        ({"Enhancing": LABELS == 3, "unused": LABELS > 9}, 3 * (LABELS == 3), ("enhancing",)),
    ],
)
def test_segments_give_the_labels_of_their_file(scene, image, tmp_path, segments, expected, regions):
    from_file = read_tumor_mask(save_segments(tmp_path / "a.seg.nrrd", segments, layered=True))
    for mask in (read_mask(painted(scene, image, segments), image), from_file):
        assert_array_equal(mask.array, expected)
        assert mask.regions == regions


def test_painted_segments_whose_names_tell_nothing_are_undivided_tumor(scene, image):
    mask = read_mask(painted(scene, image, {"Segment_1": LABELS == 2, "spot": LABELS % 2 > 0}), image)
    assert_array_equal(mask.array, 2 * (LABELS > 0))
    assert mask.regions == WHOLE_ONLY


@pytest.mark.parametrize("as_segments", [False, True])
@pytest.mark.parametrize(
    ("name", "relabel", "noted", "regions"),
    [
        ("core.nii.gz", (0, 1, 0, 1), CORE_ONLY, CORE_ONLY),
        ("only_edema.nii", (0, 2, 2, 2), REGIONS, REGIONS),
        ("edema_added.nii.gz", (0, 1, 2, 3), CORE_ONLY, REGIONS),
        ("merged.nii.gz", (0, 1, 1, 1), REGIONS, WHOLE_ONLY),
    ],
)
def test_a_loaded_file_keeps_its_note(scene, image, tmp_path, as_segments, name, relabel, noted, regions):
    path = tmp_path / name
    write_volume(Reference(np.uint8(relabel)[LABELS], np.eye(4), regions=noted), path)
    if as_segments:
        node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    else:
        node = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
        node.AddDefaultStorageNode(str(path))
        assert node.GetStorageNode().ReadData(node)
    mask = read_mask(node, image)
    assert mask.regions == regions
    assert_array_equal(mask.array, read_tumor_mask(path).array)
    path.unlink()
    assert_array_equal(read_mask(node, image).array > 0, mask.array > 0)
