"""The shipped models, on a synthetic study."""

import json
import subprocess
import sys

import numpy as np
import pytest
from nibabel import orientations
from PIL import Image
from scipy.spatial.transform import Rotation

from brainrl import jobs
from brainrl.errors import Cancelled, InputError
from brainrl.evaluate.overlap import dice
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Box, Volume, translation
from brainrl.imaging.labels import region_masks
from brainrl.imaging.resample import resample
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study
from brainrl.segment.pipeline import SegmentationPipeline
from brainrl.segment.rough import rough_mask
from brainrl.targets import part_named

CENTER = DEMO_LESION.center_ras_mm
HEALTHY_BOX = Box.aligned(CENTER * (-1, 1, 1), (24, 24, 24))


@pytest.fixture(scope="module")
def outlined(lesion_case, tmp_path_factory):
    out = tmp_path_factory.mktemp("outlined")
    return jobs.segment(lesion_case[0], out), out


def whole_dice(result, truth):
    return dice(result.labels.array > 0, truth.array > 0)


@pytest.mark.parametrize("option", [{"preset": "dtcwt-drl"}, {"tumor_model": "elsewhere"}])
def test_a_target_with_one_model_refuses_a_tumors_options(lesion_case, option):
    with pytest.raises(InputError, match="takes no preset and no tumor model"):
        jobs.segment_hippocampus(lesion_case[0], **option)


def test_every_part_is_outlined_and_measured_on_the_right_side(outlined, lesion_case):
    (result, _), truth = outlined, lesion_case[1]
    for region, mask in region_masks(result.labels.array).items():
        assert dice(mask, region_masks(truth.array)[region]) > 0.8
        assert result.volumes_ml[region] == pytest.approx(mask.sum() / 1000)
    assert result.segments == {1: "necrosis", 2: "edema", 3: "enhancing"}
    assert [result.side(lesion.box) for lesion in result.lesions] == ["left"]
    assert result.lesions[0].volumes_ml == result.volumes_ml


def test_the_files_hold_the_result(outlined, lesion_case):
    result, out = outlined
    written, summary = read_volume(out / "segmentation.nii.gz"), json.loads((out / "result.json").read_text())
    assert written.grid.matches(lesion_case[0]["t1ce"].grid)
    np.testing.assert_array_equal(written.array, result.labels.array)
    assert summary["volumes_ml"] == result.volumes_ml
    assert len(summary["findings"]) == 1
    assert set(summary["models"]) == {"localizer", "refiner"}
    assert (np.asarray(Image.open(out / "preview.png")) == part_named("edema").color).all(axis=-1).sum() > 100


def test_the_replay_runs_from_the_start_to_the_mask(outlined):
    result, _ = outlined
    assert [step.name for step in result.steps[:2]] == ["evidence map", "agent step 1"]
    assert result.steps[1].changed_voxels > 0
    last = resample(result.steps[-1].labels, result.labels.grid, nearest=True)
    np.testing.assert_array_equal(last.array, result.labels.array)


def test_another_storage_order_gives_the_same_mask(outlined, lesion_case):
    change = orientations.ornt_transform(orientations.axcodes2ornt("RAS"), orientations.axcodes2ornt("SLP"))
    turned = {
        name: Volume(
            orientations.apply_orientation(one.array, change),
            one.affine @ orientations.inv_ornt_aff(change, one.array.shape),
        )
        for name, one in lesion_case[0].items()
    }
    expected = orientations.apply_orientation(outlined[0].labels.array, change)
    np.testing.assert_array_equal(jobs.segment(turned).labels.array, expected)


def test_thick_slices_give_a_mask_on_their_own_grid_and_a_like_volume(outlined, lesion_case):
    thick = {
        name: Volume(one.array[:, :, ::4], one.affine @ np.diag([1, 1, 4, 1]))
        for name, one in lesion_case[0].items()
    }
    result = jobs.segment(thick)
    assert result.labels.grid.matches(thick["t1ce"].grid)
    assert result.volumes_ml["whole"] == pytest.approx(outlined[0].volumes_ml["whole"], rel=0.15)


@pytest.mark.parametrize(
    ("sequences", "labels", "parts", "warning"),
    [
        (("t1", "t2", "flair"), {0, 2}, {"whole"}, "No t1ce"),
        (("t1", "t1ce"), {0, 1, 3}, {"necrosis", "enhancing", "core"}, "No t2 or flair"),
    ],
)
def test_no_number_that_the_sequences_cannot_support(lesion_case, sequences, labels, parts, warning):
    result = jobs.segment({name: lesion_case[0][name] for name in sequences})
    assert set(result.labels.regions) == parts - {"necrosis"}
    assert set(np.unique(result.labels.array)) == labels == {0, *result.segments}
    for holder in (result, *result.lesions, *result.steps):
        assert set(holder.volumes_ml) == parts
    assert warning in " ".join(result.warnings)


def test_no_finding_gives_an_empty_mask_and_says_so(tmp_path):
    result = jobs.segment(phantom_study(0, [])[0], tmp_path)
    assert not read_volume(tmp_path / "segmentation.nii.gz").array.any()
    assert (result.lesions, result.steps, result.volumes_ml["whole"]) == ([], [], 0)
    assert "No finding, so the mask is empty." in result.warnings


def test_a_finding_with_nothing_to_outline_is_dismissed(tmp_path, monkeypatch):
    """From t1ce alone only a core is outlined, so a lesion of edema alone is left empty."""
    other = Box.aligned((30, -30, 30), (26, 26, 26))
    outline = SegmentationPipeline.outline

    def edema_on_the_right(self, study, *arguments):
        drawn = outline(self, study, *arguments)
        right = drawn.final[len(drawn.final) // 2 :]
        right[:] = right > 0
        return drawn

    monkeypatch.setattr(SegmentationPipeline, "outline", edema_on_the_right)
    result = jobs.segment(phantom_study(0, [DEMO_LESION, other], ["t1ce"])[0], tmp_path)
    stored = json.loads((tmp_path / "result.json").read_text())
    sides = [[one["side"] for one in stored[key]] for key in ("findings", "lesions", "dismissed")]
    assert sides == [["left"], ["left"], ["right"]]
    assert stored["dismissed"][0].keys() == stored["findings"][0].keys()
    assert "possible lesion (right)" in " ".join(result.warnings)
    assert "Dismissed" in (tmp_path / "report.html").read_text()


def test_a_tumor_that_the_reference_image_cuts_is_not_measured(lesion_case):
    t1ce, flair = (lesion_case[0][name] for name in ("t1ce", "flair"))
    with pytest.raises(InputError, match="of a tumor lies outside the t1ce image"):
        jobs.segment({"t1ce": Volume(t1ce.array[:, :, :32], t1ce.affine), "flair": flair})


def test_the_papers_chain_denoises_and_starts_from_wavelets(lesion_case):
    result = jobs.segment(lesion_case[0], preset="dtcwt-drl")
    assert result.steps[0].name == "wavelet segmentation"
    assert "wavelet denoising of t1, t1ce, t2, flair" in result.preprocessing
    assert whole_dice(result, lesion_case[1]) > 0.85


def test_the_boxes_of_a_search_give_the_mask_of_a_search(outlined, lesion_case):
    boxes = [finding.box for finding in jobs.localize(lesion_case[0]).findings]
    result = jobs.segment(lesion_case[0], findings=boxes)
    np.testing.assert_array_equal(result.labels.array, outlined[0].labels.array)
    assert result.volumes_ml == outlined[0].volumes_ml
    small = Box.aligned(CENTER, (20, 20, 20))
    assert whole_dice(jobs.segment(lesion_case[0], findings=[small]), lesion_case[1]) > 0.85


def test_people_read_non_enhancing_core_and_files_keep_the_key(outlined):
    result, out = outlined
    assert "necrosis" in json.loads((out / "result.json").read_text())["volumes_ml"]
    for text in (result.summary, (out / "report.html").read_text()):
        assert "non-enhancing core" in text.lower()
        assert "necrosis" not in text.lower()


def test_a_turned_box_confines_the_outline(lesion_case, tmp_path):
    axes = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    half = Box(CENTER + 20 * axes[0], np.array([40.0, 70, 60]), axes)
    result = jobs.segment(lesion_case[0], tmp_path, boxes=[half])
    along = (result.labels.grid.to_ras_mm(np.argwhere(result.labels.array)) - CENTER) @ axes[0]
    assert -0.01 < along.min() < 1
    assert result.volumes_ml["whole"] == pytest.approx(
        np.count_nonzero(lesion_case[1].array) / 2000, rel=0.25
    )
    assert "outside the box" in " ".join(result.warnings)
    assert result.findings == []
    assert result.side(result.lesions[0].box) == "left"


def test_a_box_on_healthy_tissue_stays_empty_and_says_so(lesion_case):
    result = jobs.segment(lesion_case[0], boxes=[DEMO_LESION, HEALTHY_BOX])
    assert whole_dice(result, lesion_case[1]) > 0.85
    assert result.lesions[1].volumes_ml["whole"] == 0
    assert "Nothing was outlined for box 2." in result.warnings


def test_findings_and_boxes_are_numbered_separately(lesion_case):
    result = jobs.segment(lesion_case[0], findings=[DEMO_LESION], boxes=[HEALTHY_BOX])
    assert "Nothing was outlined for box 1." in result.warnings
    outside = Box.aligned((500, 0, 0), (9, 9, 9))
    for finding, box, name in [(DEMO_LESION, outside, "box 1"), (outside, DEMO_LESION, "finding 1")]:
        with pytest.raises(InputError, match=f"{name} at"):
            jobs.segment({"flair": lesion_case[0]["flair"]}, findings=[finding], boxes=[box])


def test_a_rough_mask_is_refined_and_never_overwritten(lesion_case, tmp_path):
    volumes, truth = lesion_case
    rough = rough_mask(truth.array > 0, np.random.default_rng(0))
    write_volume(Volume(rough * np.uint8(7), truth.affine), tmp_path / "segmentation.nii.gz")
    with pytest.raises(InputError, match="would replace"):
        jobs.segment(volumes, tmp_path, mask=tmp_path / "segmentation.nii.gz")
    result = jobs.segment(volumes, mask=Volume(rough, truth.affine))
    assert result.steps[0].name == "painted mask"
    assert whole_dice(result, truth) > dice(rough, truth.array > 0) + 0.05
    assert result.volumes_ml["enhancing"] > 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"boxes": [Box.aligned(CENTER, (0, 20, 20))]}, "the box is empty"),
        ({"boxes": [Box.aligned((np.nan, 0, 0), (9, 9, 9))]}, "finite"),
        ({"boxes": [DEMO_LESION, Box.aligned((500, 0, 0), (9, 9, 9))]}, "box 2 .* outside the image"),
        ({"boxes": [Box.aligned((66, 56, 60), (4, 4, 4))]}, "outside the brain"),
        ({"mask": Volume(np.zeros((4, 4, 4)), np.eye(4))}, "mask is empty"),
        ({"mask": Volume(np.ones((4, 4, 4)), translation((0, 0, 300)))}, "outside the brain"),
        ({"mask": Volume(np.full((4, 4, 4), 0.5), np.eye(4))}, "not a label map"),
        ({"mask": "mask.nii", "boxes": [DEMO_LESION]}, "not both"),
        ({"findings": [Box.aligned((500, 0, 0), (9, 9, 9))]}, "outside the image"),
        ({"mask": Volume(np.arange(64).reshape(4, 4, 4), np.eye(4))}, "where a mask is needed"),
        ({"preset": "fastest"}, "no such preset"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(lesion_case, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        jobs.segment({"flair": lesion_case[0]["flair"]}, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_cancelling_writes_nothing(lesion_case, tmp_path):
    def cancel(update):
        if update.stage == "refine":
            raise Cancelled

    with pytest.raises(Cancelled):
        jobs.segment(lesion_case[0], tmp_path / "out", progress=cancel)
    assert not (tmp_path / "out").exists()


def test_slicer_can_import_the_result_types():
    code = "import sys, brainrl.segment.results; sys.exit(bool({'torch', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_original_scan(real_data):
    folder = next((real_data / "original").iterdir())
    result, truth = jobs.segment(folder), read_volume(next(folder.glob("*_seg.nii*")))
    for region, mask in region_masks(result.labels.array).items():
        assert dice(mask, region_masks(truth.array)[region]) > 0.7
