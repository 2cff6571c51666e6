import ctypes
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from slicer_support.application import ROOT, write_launcher

from brainrl.errors import Cancelled, InputError
from brainrl.imaging.geometry import Box, Volume
from brainrl.results import Start
from brainrl.worker import wire
from brainrl.worker.client import Worker
from brainrl.worker.connection import Interpreter
from brainrl.worker.job import WorkerError

FAULTS = "slicer_support.faults:"


@pytest.fixture
def worker(tmp_path):
    write_launcher(tmp_path)
    worker = Worker(lambda: Interpreter(str(tmp_path / "PythonSlicer"), ROOT / "Testing"))
    yield worker
    worker.stop()


def alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


def ends(pid):
    deadline = time.monotonic() + 10
    while alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not alive(pid)


def started(worker, job):
    while not job.update:
        worker.poll()
    return job.update.metrics


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=np.int16).reshape(2, 3, 4),
        np.arange(24, dtype=">f4").reshape(2, 3, 4).T,
        np.arange(60.0).reshape(3, 4, 5)[::-1, 1:, ::2],
        np.array([True, False]),
        np.zeros((0, 3)),
        np.array(2.5),
    ],
)
def test_arrays_cross_the_pipe_in_any_layout(array):
    stream = io.BytesIO()
    wire.write(stream, wire.pack(array))
    received = wire.read(io.BytesIO(stream.getvalue()))
    np.testing.assert_array_equal(received, array, strict=True)
    with pytest.raises(EOFError):
        wire.read(io.BytesIO(stream.getvalue()[:-1]))


def test_results_come_back_whole_whatever_the_job_prints(worker):
    plain = {"text": "Müller 脑", 3: (1, None, [2.5]), "path": Path("a b/c"), "class": "items"}
    start = Start(Box.aligned((1, 2, 3), (4, 5, 6)), "axial")
    same, same_start = worker.submit(FAULTS + "echo", value=[plain, start]).wait()
    assert same == plain
    assert (same_start.plane, same_start.box.size_mm.tolist()) == ("axial", [4, 5, 6])


def test_a_study_crosses_while_the_event_loop_holds_the_interpreter_lock(worker):
    volume = Volume(np.random.default_rng(0).random((160, 160, 160), np.float32), np.eye(4))
    worker.submit(FAULTS + "process_id").wait()
    job, polls = worker.submit(FAULTS + "echo", value=volume), 0
    while not job.done:
        ctypes.PyDLL(None).usleep(15_000)
        worker.poll()
        polls += 1
    assert np.array_equal(job.result.array, volume.array)
    assert polls < 200  # One pipe buffer per poll would take 500.


def test_jobs_run_in_order_in_one_process_and_report_progress(worker):
    first, counting = worker.submit(FAULTS + "process_id"), worker.submit(FAULTS + "count", total=3)
    seen = []
    counting.observers.append(lambda job: seen.append("done" if job.done else job.update.metrics["square"]))
    assert worker.submit(FAULTS + "process_id").wait() == first.result != os.getpid()
    assert seen == [0, 1, 4, "done"]


def test_failures_name_their_cause_and_keep_the_process(worker):
    pid = worker.submit(FAULTS + "process_id").wait()
    with pytest.raises(InputError, match="the image is empty"):
        worker.submit(FAULTS + "refuse").wait()
    with pytest.raises(WorkerError, match="ZeroDivisionError") as failure:
        worker.submit(FAULTS + "divide").wait()
    assert "in divide" in failure.value.details
    with pytest.raises(WorkerError, match="cannot be sent"):
        worker.submit(FAULTS + "unsendable").wait()
    assert worker.submit(FAULTS + "process_id").wait() == pid


def test_the_job_after_a_crash_gets_a_new_process(worker):
    crashing, following = worker.submit(FAULTS + "crash"), worker.submit(FAULTS + "count", total=2)
    assert following.wait() == 2
    assert "Segmentation fault" in str(crashing.error)
    assert "in crash" in crashing.error.details


def test_a_process_that_died_while_idle_is_replaced(worker):
    pid = worker.submit(FAULTS + "process_id").wait()
    os.killpg(worker.pid, 9)
    assert ends(pid) and ends(worker.pid)
    assert worker.submit(FAULTS + "process_id").wait() != pid


def test_cancelling_a_job_that_listens_keeps_the_process(worker):
    pid = worker.submit(FAULTS + "process_id").wait()
    running = worker.submit(FAULTS + "count", total=10_000, pause_s=0.01)
    waiting = worker.submit(FAULTS + "crash")
    started(worker, running)
    for job in (waiting, running):
        job.cancel("no longer needed")
        with pytest.raises(Cancelled, match="no longer needed"):
            job.wait()
    assert worker.submit(FAULTS + "count", total=2).wait() == 2
    assert worker.submit(FAULTS + "process_id").wait() == pid


def test_cancelling_a_stuck_job_ends_the_launcher_the_worker_and_its_children(worker):
    job = worker.submit(FAULTS + "hang")
    pids = [*started(worker, job).values(), worker.pid]
    assert len(set(pids)) == 3 and all(map(alive, pids))
    job.cancel()
    with pytest.raises(Cancelled):
        job.wait()
    assert all(map(ends, pids))


def test_the_worker_ends_when_its_owner_is_killed():
    script = f"""
import os, sys
from brainrl.worker.client import Worker, Interpreter
worker = Worker(lambda: Interpreter(sys.executable, {str(ROOT / "Testing")!r}))
job = worker.submit("{FAULTS}sleep")
while not job.update: worker.poll()
print(job.update.metrics["worker"], flush=True)
os.kill(os.getpid(), 9)
"""
    assert ends(int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout))


def test_a_python_that_cannot_run_the_worker_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere: cannot be started"):
        Worker(lambda: Interpreter(str(tmp_path / "nowhere"))).submit("localize").wait()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(WorkerError, match="No module named 'numpy'"):
        Worker(lambda: Interpreter(str(tmp_path / "bare/bin/python"))).submit("localize").wait()
