"""Cohorts on real worker processes, and on a real Dask cluster on this machine's loopback."""

import os
import signal
import subprocess
import sys
from functools import partial

import cloudpickle
import psutil
import pytest

from brainrl import jobs
from brainrl.cohorts.results import CaseEvent
from brainrl.cohorts.running import Task, run_tasks
from brainrl.imaging.cases import list_cases
from brainrl.jobs import cohorts
from brainrl.jobs.cohorts import run_case
from brainrl.progress import silent
from brainrl.storage.staging import staged_output

TABLES = ("summary.csv", "features.csv")


@pytest.fixture(autouse=True)
def _send_these_functions_by_value():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module")
def unbroken(small_cases, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    jobs.run_cohort("radiomics", small_cases, out, workers=1)
    return [(out / name).read_bytes() for name in TABLES]


def killed_once_while_writing(mark, spec, options, task, progress):
    if task.case.name == "P2" and not mark.exists():
        mark.write_text(str(os.getpid()))
        with staged_output(task.folder) as staging:
            (staging / "result.json").write_text("{")
            os.kill(os.getpid(), signal.SIGKILL)
    return run_case(spec, options, task, progress)


def test_a_case_that_crashes_its_worker_stops_no_other(small_cases, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(cohorts, "run_case", partial(killed_once_while_writing, tmp_path / "died"))
    out = tmp_path / "out"
    (failed,) = jobs.run_cohort("radiomics", small_cases, out, workers=2).failed
    assert failed.case == "P2" and "ended suddenly" in failed.cause
    assert sorted(path.parent.name for path in out.glob("*/result.json")) == ["P0", "P1", "P3", "P4", "P5"]
    assert jobs.run_cohort("radiomics", small_cases, out, workers=1).skipped == 5
    assert [(out / name).read_bytes() for name in TABLES] == unbroken


_CRASHING = """
import os, sys
from brainrl.jobs import cohorts
run = cohorts.run_case
cohorts.run_case = lambda *given: os._exit(9) if given[2].case.name == "P1" else run(*given)
cohorts.run_cohort("radiomics", *sys.argv[1:], workers=1)
"""


def test_a_case_that_crashes_the_only_process_goes_last_next_time(small_cases, tmp_path):
    for _ in range(2):
        assert subprocess.run([sys.executable, "-c", _CRASHING, small_cases, tmp_path]).returncode == 9
    lines = (tmp_path / "features.csv").read_text().splitlines()[1:]
    assert [line[:2] for line in lines] == ["P0", "P2", "P3", "P4", "P5"]


def test_an_unforeseen_error_hands_on_only_its_kind(small_cases):
    def fail(task, progress):
        raise ValueError("Jane Doe")

    tasks = [Task("radiomics", case, None, "") for case in list_cases(small_cases)]
    result = run_tasks(fail, tasks, silent, workers=1, scheduler=None, on_case=silent, progress=silent)
    assert {one.cause.split(";")[0] for one in result.cases} == {"unexpected ValueError"}


def test_a_cluster_worker_killed_midway_loses_no_case(
    small_cases, unbroken, tmp_path, monkeypatch, brainrl_command
):
    from distributed import LocalCluster

    monkeypatch.setattr(cohorts, "run_case", partial(killed_once_while_writing, tmp_path / "died"))
    monkeypatch.chdir(small_cases.parent)
    where = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": str(tmp_path / "dask"),
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster:
        arguments = ("--out", tmp_path / "out", "--scheduler", cluster.scheduler_address)
        assert brainrl_command("radiomics", small_cases.name, *arguments)[0] == 0
    assert not psutil.pid_exists(int((tmp_path / "died").read_text()))
    assert [(tmp_path / "out" / name).read_bytes() for name in TABLES] == unbroken
    assert not list((tmp_path / "out").rglob(".brainrl-partial-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("number", "send"), [(signal.SIGTERM, "kill"), (signal.SIGINT, "killpg")])
def test_a_signal_stops_all_workers_and_leaves_nothing_half_written(number, send, small_cases, tmp_path):
    table, out = tmp_path / "cases.csv", tmp_path / "out"
    files = f"{small_cases}/P0/P0_t1ce.nii.gz,{small_cases}/P0/P0_seg.nii.gz"
    table.write_text("case,t1ce,seg\n" + "".join(f"C{n},{files}\n" for n in range(300)))
    command = [sys.executable, "-m", "brainrl", "radiomics", table, "--out", out, "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        assert CaseEvent.parse(run.stderr.readline()).status == "done"
        workers = psutil.Process(run.pid).children()
        getattr(os, send)(run.pid, number)
        errors = run.stderr.read()
    assert run.returncode == 128 + number and "resume" in errors and "Traceback" not in errors
    alive = psutil.wait_procs(workers, timeout=10)[1]
    assert len(workers) >= 2 and all(one.status() == psutil.STATUS_ZOMBIE for one in alive)
    for folder in out.glob("C*"):
        assert {path.name for path in folder.iterdir()} == {"result.json", "features.csv", "report.html"}
    assert "C299,pending" in (out / "summary.csv").read_text()
    assert not list(out.rglob(".brainrl-partial-*"))
