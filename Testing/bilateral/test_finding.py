import json

import numpy as np
import pytest
from bilateral.heads import CENTERS, SLICE_CENTERS, coronal, head, with_skull
from scipy import ndimage

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.evaluate.poses import other_poses
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Box, Volume, translation
from brainrl.imaging.resample import block_means
from brainrl.results import Start


def centers(result):
    return {finding.label: finding.box.center_ras_mm for finding in result.findings}


@pytest.fixture(scope="module")
def outlined():
    return jobs.segment_hippocampus({"t1": head()})


def test_each_hippocampus_of_the_template_is_found_and_outlined_on_its_own_side(outlined):
    assert set(centers(outlined)) == set(CENTERS)
    for label, name in outlined.segments.items():
        assert np.linalg.norm(centers(outlined)[name] - CENTERS[name]) < 5
        points = outlined.labels.grid.to_ras_mm(np.argwhere(outlined.labels.array == label))
        assert (np.sign(points[:, 0]) == np.sign(CENTERS[name][0])).all()
        assert outlined.volumes_ml[name] == pytest.approx(len(points) / 1000)
        assert 3 < outlined.volumes_ml[name] < 6
    assert abs(outlined.asymmetry) < 0.03  # The template is symmetric.


def test_actions_are_named_in_the_patients_directions_on_both_sides(outlined):
    checked = set()
    for finding in outlined.findings:
        assert np.array_equal(finding.box.axes_ras, np.eye(3))
        for step, after in zip(finding.trajectory, finding.trajectory[1:], strict=False):
            verb, direction = step.action.split()[:2]
            assert step.action in finding.actions
            if direction in ("left", "right"):
                expected = (1 if direction == "right" else -1) * (-1 if verb == "trim" else 1)
                assert np.sign(after.box.center_ras_mm[0] - step.box.center_ras_mm[0]) == expected
                checked.add(finding.label)
    assert checked == set(CENTERS)


def test_a_smaller_left_hippocampus_stays_left_in_any_storage_order():
    image = coronal()
    x, _, z = image.grid.to_ijk((-31, -15, -15)).astype(int)
    image.array[x - 5 : x + 5, 0, z - 3 : z + 3] = 40
    plain = jobs.segment_hippocampus({"t1": image})
    *_, (_, reordered, _) = other_poses(image, image, np.random.default_rng(0))
    other = jobs.segment_hippocampus({"t1": reordered})
    assert plain.asymmetry > 0.05
    assert (other.asymmetry, other.areas_mm2, other.volumes_ml) == (plain.asymmetry, plain.areas_mm2, {})
    assert other.labels.grid.matches(reordered.grid)


def test_a_thick_fine_slice_gives_the_same_areas():
    image = coronal()
    fine = np.repeat(np.repeat(image.array, 2, 0), 2, 2)
    affine = image.affine @ translation((-0.25, 0, -0.25)) @ np.diag([0.5, 4, 0.5, 1])
    plain, thick = (jobs.segment_hippocampus({"t1": one}) for one in (image, Volume(fine, affine)))
    assert thick.areas_mm2 == pytest.approx(plain.areas_mm2, rel=0.08)
    assert [finding.box.size_mm[1] for finding in thick.findings] == [4, 4]


def test_the_command_writes_a_slices_findings(tmp_path, brainrl_command):
    write_volume(coronal(), tmp_path / "slice.nii.gz")
    status, output, _ = brainrl_command(
        "localize", "--target", "hippocampus", "--t1", tmp_path / "slice.nii.gz", "--out", tmp_path / "out"
    )
    assert (status, "left hippocampus" in output) == (0, True)
    for finding in json.loads((tmp_path / "out" / "result.json").read_text())["findings"]:
        assert np.linalg.norm(np.subtract(finding["center_ras_mm"], SLICE_CENTERS[finding["label"]])) < 4
        assert finding["label"].startswith(finding["side"])
        assert finding["trajectory"][-1]["size_mm"] == finding["size_mm"]
    heat = read_volume(tmp_path / "out" / "gradcam.nii.gz")
    peak = heat.grid.to_ras_mm(np.unravel_index(heat.array.argmax(), heat.array.shape))
    assert min(np.linalg.norm(peak - center) for center in SLICE_CENTERS.values()) < 14


def test_a_point_starts_the_agent_of_its_own_side():
    start = Start(Box.aligned((22, -15, -17), (0, 0, 0)))
    (finding,) = jobs.localize_hippocampus({"t1": coronal()}, starts=[start]).findings
    assert finding.label == "right hippocampus"
    assert np.allclose(finding.trajectory[0].box.center_ras_mm, start.box.center_ras_mm, atol=1)
    assert np.linalg.norm(finding.box.center_ras_mm - SLICE_CENTERS[finding.label]) < 4


def test_a_point_on_a_slice_without_a_hippocampus_finds_nothing():
    start = Start(Box.aligned((22, 33, 0), (0, 0, 0)))
    (finding,) = jobs.localize_hippocampus({"t1": coronal(33)}, starts=[start]).findings
    assert finding.label == "nothing here"


def test_slices_of_2_mm_give_the_same_volumes_and_those_of_5_mm_none():
    def thickened(mm):
        return {"t1": block_means(head(), np.array([1, 1, mm]))}

    expected = jobs.segment_hippocampus({"t1": head()}).volumes_ml
    assert jobs.segment_hippocampus(thickened(2)).volumes_ml == pytest.approx(expected, rel=0.05)
    with pytest.raises(InputError, match="5 mm are too thick"):
        jobs.segment_hippocampus(thickened(5))


def not_a_brain(image):
    field = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=image.array.shape), 3)
    return Volume((100 + 30 * field / field.std()).astype(np.float32) * (image.array > 0), image.affine)


def inverted(image):
    return Volume((260 - image.array.astype(np.int16)) * (image.array > 0), image.affine)


def upper_half():
    return Volume(head().array[:, :, 100:], head().affine @ translation((0, 0, 100)))


@pytest.mark.parametrize(
    "image",
    [
        lambda: coronal(33),
        lambda: coronal(-67),
        lambda: not_a_brain(coronal()),
        lambda: not_a_brain(head()),
        upper_half,
        lambda: inverted(head()),
    ],
    ids=[
        "frontal slice",
        "occipital slice",
        "textured slice",
        "textured volume",
        "upper half",
        "bright fluid",
    ],
)
def test_without_a_hippocampus_there_is_no_finding_and_a_reason(image):
    result = jobs.segment_hippocampus({"t1": image()})
    assert (result.findings, result.asymmetry, result.labels.array.any()) == ([], None, False)
    assert "No hippocampus was found" in result.warnings[-1]


def test_a_slice_of_a_small_head_needs_its_brain_mask():
    image, brain = with_skull(coronal())
    with pytest.raises(InputError, match="--brain-mask"):
        jobs.localize_hippocampus({"t1": image})
    result = jobs.localize_hippocampus({"t1": image, "brain_mask": brain})
    assert (set(centers(result)), result.preprocessing[0]) == (set(CENTERS), "the user's brain mask")


def test_one_hemisphere_is_given_no_side():
    image = coronal()
    result = jobs.localize_hippocampus({"t1": Volume(image.array[:105], image.affine)})
    assert result.findings == []
    assert "left cannot be told from right" in result.warnings[-1]


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        (lambda: {"t1": Volume(head().array[:, :, 55:56], head().affine)}, "one axial slice"),
        (lambda: {"flair": coronal()}, "needs a T1"),
        (lambda: {"t1": Volume(coronal().array // 64, coronal().affine)}, "label map"),
        (
            lambda: {
                "t1": Volume(
                    coronal().array + np.random.default_rng(0).random((197, 1, 189)), coronal().affine
                )
            },
            "--brain-mask",
        ),
    ],
)
def test_other_images_are_refused_by_name(study, cause):
    with pytest.raises(InputError, match=cause):
        jobs.localize_hippocampus(study())


def test_shipped_models_beat_the_mean_box_on_real_people(real_data, tmp_path):
    for kind, count in (("hippocampus3d", 2), ("hippocampus2d", 20)):
        (tmp_path / kind).mkdir()
        for case in sorted((real_data / kind / "test").iterdir())[-count:]:
            (tmp_path / kind / case.name).symlink_to(case)
        figures = jobs.evaluate_hippocampus(tmp_path / kind)["methods"]
        assert figures["agent"]["iou"]["value"] > figures["mean_box"]["iou"]["value"] + 0.08
        assert figures["agent"]["swapped"]["value"] == 0
        assert figures["agent"]["dice"]["value"] > 0.82
