"""Killed training, a GPU without memory, and damaged weights."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study
from brainrl.localize import localizer
from brainrl.rl.fallback import CPU_NOTE, falls_back_to_cpu
from brainrl.storage.models import SHIPPED, WEIGHTS_FILE, read_card, read_weights, save_model

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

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


@pytest.fixture(scope="module")
def study():
    return phantom_study(0, sequences=["flair"], spacing_mm=2)[0]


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
        localizer, "load_localizer", lambda _, device, target: asked.append(device) or load(None, "cpu")
    )
    monkeypatch.setattr(localizer.Localizer, "look", look_on_small_gpu)
    result = getattr(jobs, job)(study, tmp_path, device="cuda")
    assert ([*dict.fromkeys(asked)], len(result.findings)) == (["cuda", "cpu"], 1)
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
