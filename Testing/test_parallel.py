"""Real worker processes, and a real Dask cluster on this machine's loopback."""

import itertools
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial

import cloudpickle
import psutil
import pytest

from brainrl import parallel
from brainrl.errors import Cancelled, InputError
from brainrl.parallel import WorkerLost, run_each


@pytest.fixture(autouse=True)
def _send_these_functions_by_value():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as started:
        yield started


def square(number):
    if number == 3:
        raise InputError("three is refused")
    return number**2


def die_once_on_four(folder, number):
    if number == 4 and not (folder / "died").exists():
        (folder / "died").write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def hold_until_released(folder, number):
    (folder / f"{number}-{os.getpid()}").touch()
    while not (folder.parent / "release").exists():
        time.sleep(0.02)


def cancel_once(folder, count):
    if len(list(folder.iterdir())) >= count:
        raise Cancelled


def by_item(finished):
    return {one.item: one.result if one.error is None else one.error for one in finished}


@pytest.mark.parametrize("where", ["here", "workers", "cluster"])
def test_every_item_gives_its_result_or_its_error(where, request):
    address = request.getfixturevalue("cluster").scheduler_address if where == "cluster" else None
    found = by_item(run_each(square, range(6), workers=1 + (where == "workers"), scheduler=address))
    error = found.pop(3)
    assert isinstance(error, InputError) and str(error) == "three is refused"
    assert found == {0: 0, 1: 1, 2: 4, 4: 16, 5: 25}


def threads_allowed(_):
    import torch
    from threadpoolctl import threadpool_info

    return torch.get_num_threads(), max(one["num_threads"] for one in threadpool_info())


@pytest.mark.parametrize(("cores", "own"), [(2, "999"), (64, "1")])
def test_workers_get_their_share_of_the_cores_or_the_users_lower_limit(monkeypatch, cores, own):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    for name in parallel._THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", own)
    assert by_item(run_each(threads_allowed, [0], workers=2)) == {0: (1, 1)}


def test_items_are_read_only_as_needed():
    endless = itertools.count()
    with closing(run_each(square, endless, workers=2)) as results:
        assert len(list(itertools.islice(results, 5))) == 5
    assert next(endless) <= 5 + 3


# As the manual's example, it has no `if __name__ == "__main__"`.
_SCRIPT = """
import time
from brainrl.parallel import run_each
print("started", flush=True)
for one in run_each(time.sleep, [0, 0, 600, 600], workers=2):
    print(one.error, flush=True)
"""


def test_workers_run_no_script_again_and_end_with_a_killed_parent(tmp_path):
    (script := tmp_path / "script.py").write_text(_SCRIPT)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as parent:
        lines = [parent.stdout.readline().strip() for _ in range(3)]
        children = psutil.Process(parent.pid).children()
        parent.kill()
        try:
            # It ends once every process that inherited this pipe has.
            rest = parent.communicate(timeout=30)[0]
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
    assert (lines, rest) == (["started", "None", "None"], "") and len(children) >= 2


def test_a_worker_that_dies_while_none_is_busy_costs_no_item():
    with closing(parallel._LocalWorkers(1)) as workers:
        workers.submit(int).result()
        (worker,) = (one for one in multiprocessing.active_children() if "pebble" in one.name)
        os.kill(worker.pid, signal.SIGKILL)
        while workers.pool.active:
            time.sleep(0.02)
        assert workers.submit(partial(square, 4)).result() == 16


def test_a_dead_local_worker_costs_only_its_own_item(tmp_path):
    found = by_item(run_each(partial(die_once_on_four, tmp_path), range(10), workers=2))
    assert isinstance(found.pop(4), WorkerLost)
    assert found == {number: number**2 for number in range(10) if number != 4}


def test_cancelling_kills_local_workers(tmp_path):
    (started := tmp_path / "started").mkdir()
    held = partial(hold_until_released, started)
    with pytest.raises(Cancelled):
        list(run_each(held, range(50), workers=2, waiting=partial(cancel_once, started, 2)))
    workers = [int(path.name.split("-")[1]) for path in started.iterdir()]
    assert len(workers) == 2 and not any(map(psutil.pid_exists, workers))


def test_cancelling_from_inside_the_function_is_no_error_of_the_item(tmp_path):
    with pytest.raises(Cancelled):
        list(run_each(partial(cancel_once, tmp_path), [0]))


def test_cancelling_leaves_the_cluster_nothing_more_to_start(cluster, tmp_path):
    (started := tmp_path / "started").mkdir()
    held, address = partial(hold_until_released, started), cluster.scheduler_address
    with pytest.raises(Cancelled):
        list(run_each(held, range(50), scheduler=address, waiting=partial(cancel_once, started, 2)))
    (tmp_path / "release").touch()
    assert len(list(run_each(square, range(4), scheduler=address))) == 4
    assert len(list(started.iterdir())) <= 3


def test_a_cluster_worker_killed_midway_loses_no_item(cluster, tmp_path):
    results = run_each(partial(die_once_on_four, tmp_path), range(10), scheduler=cluster.scheduler_address)
    assert by_item(results) == {number: number**2 for number in range(10)}
    assert not psutil.pid_exists(int((tmp_path / "died").read_text()))


def test_a_scheduler_that_goes_away_is_named(tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        results = run_each(square, range(3), scheduler=empty.scheduler_address, waiting=empty.close)
        with pytest.raises(InputError, match="connection was lost"):
            list(results)


def test_bad_options_are_named(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler"):
            list(run_each(square, [1], scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}"))
    with pytest.raises(InputError, match="needs an address"):
        list(run_each(square, [1], scheduler=""))
    with pytest.raises(InputError, match="1 or more"):
        list(run_each(square, [1], workers=0))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"brainrl\[cluster\]"):
        list(run_each(square, [1], scheduler="unused"))
