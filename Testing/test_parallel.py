"""Real worker processes, and a real Dask cluster on this machine's loopback."""

import itertools
import os
import signal
import socket
import sys
import time
from contextlib import closing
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


def test_workers_share_the_cores_and_read_items_only_as_needed(monkeypatch):
    from joblib import cpu_count

    monkeypatch.setenv("OMP_NUM_THREADS", "999")
    endless = itertools.count()
    with closing(run_each(lambda _: os.environ["OMP_NUM_THREADS"], endless, workers=2)) as results:
        threads = {one.result for one in itertools.islice(results, 5)}
    assert threads == {str(max(1, cpu_count() // 2))}
    assert next(endless) <= 5 + 3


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
