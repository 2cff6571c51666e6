import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from brainrl import jobs
from brainrl.cli import app
from brainrl.errors import Cancelled, InputError
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import REGIONS
from brainrl.storage.models import SHIPPED, read_card, read_weights

TINY = """
widths = [16, 16]
patch_mm = 16
chain = { steps = 1 }
imitation = { steps = 4, batch = 2 }
reinforcement = { steps = 2, batch = 2 }
"""


@pytest.fixture(scope="module")
def cases(lesion_case, tmp_path_factory):
    """Two synthetic patients: one study's left hemisphere, and its mirror image."""
    root = tmp_path_factory.mktemp("cases")
    (root / "tiny.toml").write_text(TINY)
    for patient, direction in (("a", 1), ("b", -1)):
        (root / patient).mkdir()
        for name, volume in {**lesion_case[0], "seg": lesion_case[1]}.items():
            half = Volume(volume.array[:76, 28:108][::direction], volume.affine)
            write_volume(half, root / patient / f"{patient}_{name}.nii")
    return root


def run(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_a_resumed_training_gives_the_same_model_and_it_segments(cases, tmp_path):
    def cancel(update):
        if "PPO" in update.stage:
            raise Cancelled

    with pytest.raises(Cancelled):
        jobs.train_segment(cases, tmp_path / "resumed", preset=cases / "tiny.toml", progress=cancel)
    assert not (tmp_path / "resumed" / "model.json").exists()
    for name in ("resumed", "unbroken"):
        run("train", "segment", cases, "--out", tmp_path / name, "--preset", cases / "tiny.toml")
    resumed, unbroken = read_weights(tmp_path / "resumed"), read_weights(tmp_path / "unbroken")
    assert resumed["head.weight"].any()
    for name, weights in resumed.items():
        np.testing.assert_array_equal(weights, unbroken[name])
    assert str(tmp_path.parent) not in read_card(tmp_path / "resumed", "segment").model_dump_json()
    output = run("segment", cases / "a", "--out", tmp_path / "out", "--model", tmp_path / "resumed")
    assert "enhancing" in output
    assert (
        json.loads((tmp_path / "out" / "result.json").read_text())["models"]["refiner"]["name"] == "resumed"
    )


def test_evaluation_scores_every_stage_and_agrees_with_the_segment_command(cases, tmp_path):
    output = run("evaluate", "segment", cases / "a", "--out", tmp_path, "--thorough")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    for stage in ("wavelet: start", "rough mask: agent", "noise: default, not denoised", "only flair"):
        assert metrics["stages"][stage]["dice_whole"]["n"] == 1
        assert stage in output
    assert "dice_core" not in metrics["stages"]["only flair"]
    assert metrics["changes"]["agent over a rough mask"]["dice_whole"]["value"] > 0.05
    final, baseline = (metrics["stages"][name] for name in ("default: final", "evidence map with clean-up"))
    gain = metrics["changes"]["whole chain over the evidence map"]["dice_core"]["value"]
    assert gain == pytest.approx(final["dice_core"]["value"] - baseline["dice_core"]["value"], abs=2e-4)
    mask, truth = jobs.segment(cases / "a").labels.array > 0, read_volume(cases / "a" / "a_seg.nii").array > 0
    expected = 2 * (mask & truth).sum() / (mask.sum() + truth.sum())
    assert metrics["cases"]["a"]["dice_whole"] == pytest.approx(expected, abs=1e-4)


def with_masks(cases, folder, relabel):
    """The same patients, with the labels 0 to 3 replaced by those of `relabel`."""
    for patient in "ab":
        shutil.copytree(cases / patient, folder / patient)
        mask = read_volume(path := folder / patient / f"{patient}_seg.nii")
        write_volume(Volume(np.array(relabel, np.uint8)[mask.array], mask.affine), path)
    return folder


@pytest.mark.parametrize(
    ("relabel", "regions"), [((0, 1, 1, 1), {"whole"}), ((0, 1, 0, 3), {"core", "enhancing"})]
)
def test_a_mask_scores_and_teaches_only_the_regions_that_it_knows(cases, tmp_path, relabel, regions):
    data = with_masks(cases, tmp_path / "data", relabel)
    metrics = jobs.evaluate_segment(data / "a", tmp_path / "scores")
    scores = metrics["cases"]["a"]
    assert {key.rpartition("_")[2] for key in scores if key.startswith(("dice", "hd95"))} == regions
    assert min(scores[f"dice_{region}"] for region in regions) > 0.8
    assert ("f_value" in scores) == ("whole" in regions)
    assert {key for stage in metrics["stages"].values() for key in stage if "dice" in key} <= set(scores)

    # The head starts at zero, and has a row for each region.
    jobs.train_segment(data, tmp_path / "model", preset=cases / "tiny.toml")
    rows = np.abs(read_weights(tmp_path / "model")["head.bias"][:3])
    assert {region for region, moved in zip(REGIONS, rows > 0, strict=True) if moved} == regions


def test_a_mask_that_knows_nothing_of_what_the_sequences_show_is_not_scored(cases, tmp_path):
    data = with_masks(cases, tmp_path, (0, 1, 1, 1))
    for name in ("t2", "flair"):
        (data / "a" / f"a_{name}.nii").unlink()
    with pytest.raises(InputError, match="no case can be scored"):
        jobs.evaluate_segment(data / "a")


def test_the_box_and_denoise_commands(cases, tmp_path):
    assert "whole" in run("segment", cases / "a", "--box", "-27,-20,30,50,60,50", "--out", tmp_path)
    run("denoise", cases / "a" / "a_t2.nii", "--out", tmp_path / "t2.nii.gz")
    assert read_volume(tmp_path / "t2.nii.gz").array.shape == (76, 80, 64)


def test_training_refuses_what_it_cannot_use(cases, tmp_path):
    with pytest.raises(InputError, match="would replace the model"):
        jobs.train_segment(cases, SHIPPED / "segment")
    with pytest.raises(InputError, match="two or more patients"):
        jobs.train_segment(cases / "a", tmp_path)
    with pytest.raises(InputError, match="a tumor model, where a segment model is needed"):
        jobs.segment(cases / "a", model=SHIPPED / "tumor")


def test_a_model_folder_names_no_case_and_is_not_overwritten(cases, tmp_path):
    jobs.train_segment(cases, tmp_path, preset=cases / "tiny.toml")
    assert "cases" not in json.loads((tmp_path / "metrics.json").read_text())["validation"]
    with pytest.raises(InputError, match="holds another model"):
        jobs.train_segment(cases, tmp_path, preset=cases / "tiny.toml", seed=1)
    with pytest.raises(InputError, match="a model folder"):
        jobs.evaluate_segment(cases, tmp_path)
