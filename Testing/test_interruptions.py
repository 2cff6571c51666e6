"""Kills, full disks, reruns and a GPU without memory."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.files import staged_output
from brainrl.imaging.geometry import Box
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study
from brainrl.localize import localizer
from brainrl.modelstore import SHIPPED, WEIGHTS_FILE, read_card, read_weights, save_model
from brainrl.rl.fallback import CPU_NOTE, falls_back_to_cpu

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# Kills its own process group at the given rename or, at 0, while it writes.
_KILLED = """
import os, signal, subprocess, sys
from pathlib import Path
from brainrl.files import staged_output

left, replace, start, guards = int(sys.argv[2]), Path.replace, subprocess.Popen, []
subprocess.Popen = lambda *a, **k: guards.append(start(*a, **k)) or guards[0]

def count():
    global left
    if (left := left - 1) < 0:
        if sys.argv[3] == "with its guard":
            guards[0].kill()
        os.killpg(0, signal.SIGKILL)

Path.replace = lambda *a: count() or replace(*a)
with staged_output(Path(sys.argv[1])) as staging:
    (staging / "mask").write_text("new")
    count()
    (staging / "result.json").write_text('{"run": "new"}')
"""
_TRAINING = """
import os, signal, sys
from pathlib import Path
from brainrl.rl import training

class Walk:
    position = 0.0
    def update(self, step, steps, rng):
        if step == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        print(step)
        self.position += rng.normal()
        return {}
    def state_dict(self):
        return {"position": self.position}
    def load_state_dict(self, state):
        self.position = state["position"]

training.CHECKPOINT_INTERVAL_S, walk = 0, Walk()
training.run_training(walk, 6, stage="walk", checkpoint=Path(sys.argv[1]))
print(walk.position)
"""


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, start_new_session=True
    )


def write(out, run, *names, inputs=()):
    with staged_output(out, inputs) as staging:
        for name in names:
            (staging / name).write_text(run)
        (staging / "result.json").write_text(json.dumps({"run": run}))


def contents(out):
    def run_of(path):
        return json.loads(path.read_text())["run"] if path.name == "result.json" else path.read_text()

    return {path.relative_to(out).as_posix(): run_of(path) for path in out.rglob("*") if path.is_file()}


def wait_for_guard(out):
    for _ in range(3000):
        if not any(out.glob(".brainrl-*")):
            return
        time.sleep(0.01)


@posix
@pytest.mark.parametrize("how", ["alone", "with its guard"])
@pytest.mark.parametrize("moment", range(7))
def test_a_kill_at_any_moment_leaves_the_earlier_result_whole(tmp_path, moment, how):
    write(tmp_path, "old", "mask", "map")
    assert python(_KILLED, tmp_path, moment, how).returncode == -signal.SIGKILL
    if how == "alone":
        wait_for_guard(tmp_path)
    else:
        assert len({path.read_text() for path in tmp_path.glob("ma*")}) <= 1  # Never old beside new.
        with staged_output(tmp_path):
            pass
    assert contents(tmp_path) == {"mask": "old", "map": "old", "result.json": "old"}
    assert len(list(tmp_path.iterdir())) == 3


def test_a_run_does_not_sweep_away_one_that_is_still_writing(tmp_path):
    with staged_output(tmp_path) as staging:
        (staging / "slow").write_text("slow")
        with staged_output(tmp_path) as other:
            (other / "quick").write_text("quick")
    assert contents(tmp_path) == {"slow": "slow", "quick": "quick"}


def test_a_rerun_sets_aside_what_is_left_over_or_edited(tmp_path):
    write(tmp_path, "first", "mask", "map", "picture", "input")
    write(tmp_path, "second", "mask", "map", "picture", "input")
    assert set(contents(tmp_path).values()) == {"second"}
    (tmp_path / "mask").write_text("edited")
    (tmp_path / "notes").write_text("the user's")
    write(tmp_path, "third", "mask", "picture", inputs=[tmp_path / "input"])
    assert contents(tmp_path) == {
        **dict.fromkeys(["mask", "picture", "result.json"], "third"),
        **dict.fromkeys(["earlier-1/map", "earlier-1/result.json", "input"], "second"),
        "earlier-1/mask": "edited",
        "notes": "the user's",
    }


def test_a_result_without_checksums_is_set_aside_whole(tmp_path):
    (tmp_path / "result.json").write_text('{"run": "old"}')
    (tmp_path / "segmentation.nii.gz").write_text("old")
    write(tmp_path, "new")
    assert set(contents(tmp_path)) == {
        "result.json",
        "earlier-1/result.json",
        "earlier-1/segmentation.nii.gz",
    }


def test_a_result_of_another_program_is_kept(tmp_path):
    (tmp_path / "result.json").write_text('{"run": "the user\'s"}')
    write(tmp_path, "new")
    assert contents(tmp_path) == {"result.json": "new", "earlier-1/result.json": "the user's"}


@pytest.fixture(scope="module")
def study():
    return phantom_study(0, sequences=["flair"], spacing_mm=2)[0]


@posix
def test_a_full_disk_is_named_and_leaves_the_earlier_result(study, tmp_path):
    import resource

    write(tmp_path, "old", "preview.png")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match="disk is full"):
            jobs.localize(study, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {"preview.png": "old", "result.json": "old"}


@posix
def test_killed_training_resumes_and_ends_as_an_unbroken_run(tmp_path):
    assert python(_TRAINING, tmp_path / "run.pt", 4).returncode == -signal.SIGKILL
    *steps, position = python(_TRAINING, tmp_path / "run.pt", -1).stdout.split()
    streams = [np.random.default_rng([0, done]) for done in range(1, 7)]
    expected = sum((rng.integers(2**31), rng.normal())[1] for rng in streams)
    assert (steps, float(position)) == (["4", "5"], pytest.approx(expected))


@pytest.mark.parametrize("job", ["localize", "segment"])
def test_a_gpu_without_memory_hands_over_to_the_cpu(study, tmp_path, monkeypatch, job):
    asked, look, load = [], localizer.Localizer.look, localizer.load_localizer

    def look_on_small_gpu(self, prepared):
        if asked[-1] == "cuda":
            raise torch.cuda.OutOfMemoryError("a mock")
        return look(self, prepared)

    monkeypatch.setattr(
        localizer, "load_localizer", lambda _, device: asked.append(device) or load(None, "cpu")
    )
    monkeypatch.setattr(localizer.Localizer, "look", look_on_small_gpu)
    result = getattr(jobs, job)(study, tmp_path, device="cuda")
    assert (asked, len(result.findings)) == (["cuda", "cpu"], 1)
    assert CPU_NOTE in json.loads((tmp_path / "result.json").read_text())["warnings"]


@pytest.mark.parametrize(("device", "message"), [("cuda", "a bug"), ("cpu", "out of memory")])
def test_other_failures_are_not_tried_again(device, message):
    runs = []

    @falls_back_to_cpu
    def job(*, device):
        runs.append(device)
        raise RuntimeError(message)

    with pytest.raises(RuntimeError, match=message):
        job(device=device)
    assert runs == [device]


def test_a_given_box_spares_the_search(study, monkeypatch):
    monkeypatch.delattr(localizer.Localizer, "find")
    assert jobs.segment(
        study, boxes=[Box.aligned(DEMO_LESION.center_ras_mm, (50, 60, 50))]
    ).labels.array.any()


def test_one_changed_bit_in_the_weights_is_noticed(tmp_path):
    save_model(tmp_path, read_card(SHIPPED / "tumor"), {"layer": np.ones(9, np.float32)})
    assert read_weights(tmp_path)["layer"].sum() == 9
    content = bytearray((tmp_path / WEIGHTS_FILE).read_bytes())
    content[-2] ^= 1
    (tmp_path / WEIGHTS_FILE).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_weights(tmp_path)
