import json

import numpy as np
import pytest

from brainrl import jobs
from brainrl.errors import Cancelled, InputError
from brainrl.imaging.cases import Case, split_by_patient
from brainrl.imaging.geometry import Box, Volume, translation
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.storage.models import SHIPPED, read_card, read_weights

QUICK = 0.001


def small_study(seed):
    """A slab of the brain, which keeps these runs short."""
    lesion = Box.aligned((25 - 50 * (seed % 2), 8 * seed - 20, 28), (26, 30, 20))
    volumes, labels = phantom_study(seed, [lesion], ("t1ce", "flair"), spacing_mm=2)
    cut = {
        n: Volume(v.array[:, :, 42:58], v.affine @ translation([0, 0, 42]))
        for n, v in {**volumes, "seg": labels}.items()
    }
    labels = cut.pop("seg")
    return cut, labels, lesion


@pytest.fixture(scope="module")
def data(tmp_path_factory, save_case):
    folder = tmp_path_factory.mktemp("data")
    for seed in range(3):
        save_case(folder / f"case{seed}", *small_study(seed)[:2])
    return folder


@pytest.mark.parametrize("preset", ["default", "sbl-dqn"])
def test_a_trained_model_is_ready_to_use(brainrl_command, data, tmp_path, preset):
    model = tmp_path / "model"
    arguments = ("--out", model, "--preset", preset, "--steps-scale", QUICK)
    status, output, errors = brainrl_command("train", "tumor", data, *arguments)
    assert (status, "Oracle-conditioned" in output, "loss" in errors) == (0, True, True)
    assert {path.name for path in model.iterdir()} == {
        "model.json",
        "weights.safetensors",
        "metrics.json",
        "curves.png",
    }
    card = read_card(model, "tumor")
    assert (card.inputs, preset in card.command, str(data) in card.command) == (
        ["t1ce", "flair"],
        True,
        False,
    )
    assert (
        json.loads((model / "metrics.json").read_text())["validation"]["autonomous"]["agent"]["counts"][
            "scans"
        ]
        == 1
    )
    assert "case0" not in "".join(path.read_text() for path in model.glob("*.json"))
    assert brainrl_command("evaluate", "tumor", data, "--out", model)[0] == 2
    assert brainrl_command("train", "tumor", data, *arguments, "--seed", 1)[0] == 2
    assert brainrl_command("localize", data / "case0", "--out", tmp_path / "out", "--model", model)[0] == 0
    assert (
        json.loads((tmp_path / "out" / "result.json").read_text())["models"]["localizer"]["name"] == "model"
    )


def test_reviewed_boxes_fine_tune_the_agents_only_and_a_cancelled_run_resumes(tmp_path):
    for seed in range(2):
        volumes, _, lesion = small_study(seed)
        jobs.export_case(volumes, tmp_path / "data" / f"case{seed}", boxes=[lesion])
    with pytest.raises(InputError, match="exists already"):
        jobs.export_case(volumes, tmp_path / "data" / "case0")
    with pytest.raises(InputError, match="--start-from"):
        jobs.train_tumor(tmp_path / "data", tmp_path / "model")

    def cancel(update):
        if update.stage == "Training the slice agent":
            raise Cancelled

    arguments = (tmp_path / "data", tmp_path / "model")
    with pytest.raises(Cancelled):
        jobs.train_tumor(*arguments, start_from="shipped", steps_scale=0.005, progress=cancel)
    assert not (tmp_path / "model" / "model.json").exists()
    updates = []
    jobs.train_tumor(*arguments, start_from="shipped", steps_scale=0.005, progress=updates.append)
    assert "Training the volume agent" in {update.stage for update in updates}
    shipped, tuned = read_weights(SHIPPED / "tumor"), read_weights(tmp_path / "model")
    changed = {name.split(".")[0] for name in shipped if not np.array_equal(shipped[name], tuned[name])}
    assert changed >= {"volume_agent", "slice_agent"}
    assert "evidence" not in changed
    (finding,) = jobs.localize(volumes, model=tmp_path / "model").findings
    assert np.allclose(finding.box.center_ras_mm, lesion.center_ras_mm, atol=4)


def test_evaluation_names_its_protocols_and_shows_the_baseline(brainrl_command, data, tmp_path):
    status, output, _ = brainrl_command("evaluate", "tumor", data / "case1", "--out", tmp_path, "--thorough")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (status, "No agent" in output, "research only" in output) == (0, True, True)
    assert metrics["autonomous"]["protocol"].startswith("Autonomous")
    assert metrics["oracle_conditioned"]["protocol"].startswith("Oracle-conditioned")
    for method in ("agent", "no_agent"):
        assert metrics["autonomous"][method]["largest_lesion_iou"]["value"] > 0.5
        assert metrics["synthetic_lesions"][method]["autonomous"]["recall"]["n"] > 5
    assert (
        metrics["displaced_starts"]["start"]["iou"]["value"]
        < 0.4
        < metrics["displaced_starts"]["agent"]["iou"]["value"]
    )
    assert set(metrics["fewer_sequences"]) == {"t1ce", "flair"}


def test_bad_training_input_is_refused_before_training(brainrl_command, data, tmp_path, save_case):
    save_case(tmp_path / "unlabelled" / "case0", small_study(0)[0])
    (tmp_path / "typo.toml").write_text("[slice_agent]\nstepz = 5")
    out = ("--out", tmp_path / "model")
    attempts = {
        "no reference": (tmp_path / "unlabelled", *out),
        "two or more patients": (data / "case0", *out),
        "no such preset": (data, *out, "--preset", "best"),
        "stepz": (data, *out, "--preset", tmp_path / "typo.toml"),
        "replace the model": (data, "--out", SHIPPED / "tumor"),
        "networks differ": (data, *out, "--preset", "sbl-dqn", "--start-from", "shipped"),
    }
    for cause, arguments in attempts.items():
        status, _, errors = brainrl_command("train", "tumor", *arguments)
        assert (status, cause in errors) == (2, True), errors


def test_a_tumor_free_validation_patient_is_no_obstacle(tmp_path):
    (training,), (validation,) = split_by_patient([Case(name, tmp_path / "data" / name) for name in "ab"])
    volumes, _, lesion = small_study(0)
    jobs.export_case(volumes, training.folder, boxes=[lesion])
    jobs.export_case(volumes, validation.folder)
    metrics = jobs.train_tumor(tmp_path / "data", tmp_path / "model", start_from="shipped", steps_scale=QUICK)
    assert metrics["validation"]["autonomous"]["agent"]["counts"]["lesions"] == 0


def test_reference_boxes_that_touch_stay_two_and_one_outside_is_refused(tmp_path):
    volumes, _, lesion = small_study(0)
    beside = Box.aligned(lesion.center_ras_mm + np.array([0, 20, 0]), (10, 10, 10))
    jobs.export_case(volumes, tmp_path / "touching", boxes=[lesion, beside])
    assert jobs.evaluate_tumor(tmp_path / "touching")["autonomous"]["agent"]["counts"]["lesions"] == 2
    jobs.export_case(volumes, tmp_path / "outside", boxes=[Box.aligned((300, 0, 0), (10, 10, 10))])
    with pytest.raises(InputError, match="outside the brain"):
        jobs.evaluate_tumor(tmp_path / "outside")
