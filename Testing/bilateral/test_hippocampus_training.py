import json

import numpy as np
import pytest
from bilateral.heads import CENTERS, blobs, coronal, head, labelled_slice

from brainrl import jobs
from brainrl.bilateral.cases import side_named
from brainrl.bilateral.settings import preset_for
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, bounds_size
from brainrl.localize.actions import STOP
from brainrl.localize.environment import BoxEnvironment, boxes_of, initial_states
from brainrl.localize.views import SearchImage
from brainrl.targets.hippocampus import HIPPOCAMPUS


def paper_environment(**changes):
    settings = preset_for(HIPPOCAMPUS, "hippocampus-2d", is_2d=True).agent.environment.model_copy(
        update=changes
    )
    return BoxEnvironment(
        settings, [SearchImage(np.zeros((150, 145, 1, 4), np.int8), np.ones((150, 145, 1), bool))]
    )


def test_the_papers_moves_rewards_and_reset():
    environment, target = paper_environment(), np.array([[[45, 30], [65, 45]]])
    states = initial_states(np.array([[[2, 10], [52, 75]]]), targets=target)
    names = environment.actions.names((0, 2))
    assert names == ["stop", *(f"move {side} 5 mm" for side in ("left", "right", "inferior", "superior"))]
    after = dict(zip(names, environment.outcomes(states)[0].tolist(), strict=True))
    assert after["move right 5 mm"] == [[7, 10], [57, 75]]
    assert after["move left 5 mm"] == [[50, 40], [100, 105]]  # Over the border, so back to the center.
    assert environment.all_rewards(states).tolist() == [[-1, -1, 1, -1, -1]]
    around = initial_states(np.array([[[30, 10], [80, 75]]]), targets=target)
    assert environment.all_rewards(around).tolist() == [[1, -1, -1, -1, -1]]
    assert (bounds_size(environment.outcomes(around)) == (50, 65)).all()


@pytest.mark.parametrize(("ending", "length"), [("stop", 1), ("idle", 100)])
def test_the_two_ending_rules(ending, length):
    environment, first = paper_environment(ending=ending), np.array([[[30, 10], [80, 75]]])
    states = initial_states(first, targets=first)
    for _ in range(length):
        outcome = environment.step(states, np.array([STOP]))
        assert outcome.terminated[0] == (ending == "stop")
        states = outcome.states
    assert outcome.truncated[0] == (ending == "idle")
    assert np.array_equal(boxes_of(states), first)


@pytest.fixture(scope="module")
def slices(tmp_path_factory, save_case):
    data = tmp_path_factory.mktemp("slices")
    for seed in range(4):
        image, labels = labelled_slice(seed)
        save_case(data / f"person{seed}", {"t1": image}, labels)
    return data


@pytest.mark.parametrize("preset", ["default", "hippocampus-2d"])
def test_a_trained_slice_model_is_ready_to_use(slices, tmp_path, brainrl_command, preset):
    model = tmp_path / "model"
    status, output, errors = brainrl_command(
        "train", "hippocampus", slices, "--out", model, "--preset", preset, "--steps-scale", 0.002
    )
    assert (status, "Mean training box" in output) == (0, True), errors
    assert sorted(path.name for path in model.iterdir()) == [
        "curves.png",
        "metrics.json",
        "model.json",
        "weights.safetensors",
    ]
    assert "person" not in (model / "metrics.json").read_text()
    assert (
        brainrl_command("evaluate", "hippocampus", slices, "--model", model, "--out", tmp_path / "scores")[0]
        == 0
    )
    scores = json.loads((tmp_path / "scores" / "metrics.json").read_text())["methods"]
    assert (scores["mean_box"]["contained"]["value"], scores["mean_box"]["iou"]["n"]) == (1, 8)
    assert (scores["mean_box"]["iou"]["value"] == 1) == (preset == "default")
    assert list((tmp_path / "scores").glob("gallery-*.mrb"))
    with pytest.raises(InputError, match="reads coronal slices"):
        jobs.localize_hippocampus({"t1": head()}, model=model)
    if preset != "default":
        found = jobs.localize_hippocampus({"t1": coronal()}, model=model)
        assert [one.box.size_mm.tolist() for one in found.findings] == [[50, 1, 65]] * 2
        with pytest.raises(InputError, match="only moves boxes"):
            jobs.segment_hippocampus({"t1": coronal()}, model=model)


def test_the_papers_3d_preset_trains_on_volumes(tmp_path, save_case):
    coarse = Volume(head().array[::2, ::2, ::2], head().affine @ np.diag([2, 2, 2, 1]))
    for name in "ab":
        save_case(tmp_path / "data" / name, {"t1": coarse}, blobs(coarse, CENTERS, (10, 18, 10)))
    with pytest.raises(InputError, match="is for coronal slices"):
        jobs.train_hippocampus(tmp_path / "data", tmp_path / "model", preset="hippocampus-2d")
    jobs.train_hippocampus(tmp_path / "data", tmp_path / "model", preset="hippocampus-3d", steps_scale=0.0001)
    finding = jobs.localize_hippocampus({"t1": coarse}, model=tmp_path / "model").findings[0]
    assert (finding.box.size_mm.tolist(), len(finding.actions)) == ([50, 50, 65], 7)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((0, 2, 1), "lies on the other side"),
        ((0, 0, 1), "lies on the other side"),
        ((0, 1, 4), "has the label 4"),
        ((0, 17, 53), None),
        ((0, 255, 255), None),
    ],
)
def test_reference_labels_must_name_the_sides(tmp_path, save_case, values, cause):
    image, labels = labelled_slice(0)
    save_case(tmp_path / "a", {"t1": image}, Volume(np.uint8(values)[labels.array], labels.affine))
    if cause:
        with pytest.raises(InputError, match=cause):
            jobs.evaluate_hippocampus(tmp_path)
    else:
        assert jobs.evaluate_hippocampus(tmp_path)["methods"]["agent"]["iou_at_least_half"]["value"] == 1


def test_a_z_scored_slice_is_scored_in_other_poses(tmp_path, save_case):
    image, labels = labelled_slice(0)
    save_case(tmp_path / "a", {"t1": Volume((image.array - 160) / 50, image.affine)}, labels)
    poses = jobs.evaluate_hippocampus(tmp_path, thorough=True)["poses"]
    assert [one["agent"]["iou_at_least_half"]["value"] for one in poses.values()] == [1, 1, 1]


def test_training_refuses_references_that_would_teach_it_to_miss(tmp_path, save_case):
    coarse = Volume(head().array[::2, ::2, ::2], head().affine @ np.diag([2, 2, 2, 1]))
    left = blobs(coarse, {"left": CENTERS["left hippocampus"]}, (10, 18, 10))
    image, labels = labelled_slice(0)
    for name, kept in (("a", 1), ("b", 0)):  # The second is the one to validate.
        save_case(tmp_path / "volumes" / name, {"t1": coarse}, left)
        save_case(
            tmp_path / "slices" / name, {"t1": image}, Volume(labels.array * np.uint8(kept), labels.affine)
        )
    for data, cause in (
        ("volumes", "reference has no right hippocampus"),
        ("slices", "held out to validate"),
    ):
        with pytest.raises(InputError, match=cause):
            jobs.train_hippocampus(tmp_path / data, tmp_path / "model", steps_scale=0)


def test_segment_names_tell_the_side():
    names = [
        "Left-Hippocampus",
        "hippocampus_R",
        "RightHippocampus",
        "left",
        "Left-Amygdala",
        "hippocampus",
        "Segment_1",
    ]
    assert [side_named(HIPPOCAMPUS, name) for name in names] == [1, 2, 2, 1, 0, None, None]
