"""Runs one function over many items: in this process, on local workers, or on a Dask cluster."""

import os
import threading
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from brainrl.errors import Cancelled, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
_Attempt = Callable[[], tuple[Any, Exception | None]]

CONNECT_TIMEOUT_S = 10
_TICK_S = 0.5
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


class WorkerLost(Exception):
    """The process that ran an item ended without an answer."""

    def __str__(self) -> str:
        return "its worker process ended suddenly, perhaps for lack of memory"


@dataclass(frozen=True)
class Finished(Generic[Item, Result]):
    """`result` is None if there is an `error`."""

    item: Item
    result: Result | None
    error: Exception | None


def run_each(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int = 1,
    scheduler: str | None = None,
    waiting: Callable[[], None] = lambda: None,
) -> Generator[Finished[Item, Result], None, None]:
    """Yield each item's result or error as it finishes. An error, or a dead worker, stops no other item.

    Items are read only as workers come free, and no result is kept. Closing the generator cancels the
    rest, so use it inside `contextlib.closing`. Local workers are then killed; Dask cannot interrupt the
    items that it has begun.

    Args:
        function: Picklable, as are the items and results, unless it runs in this process.
        workers: Local processes, which share the cores equally, and end when this process does. With 1,
            everything runs in this process.
        scheduler: A Dask scheduler's address, in place of local workers. Its workers need BrainRL, one
            thread each, and the same absolute paths.
        waiting: Called twice a second while other processes work. It cancels by raising.
    """
    if workers < 1:
        raise InputError(f"--workers {workers}: needs to be 1 or more")
    if scheduler is None and workers == 1:
        for item in items:
            yield Finished(item, *_attempt(function, item))
        return
    pending = iter(items)
    running: dict[Future, Item] = {}
    with closing(_LocalWorkers(workers) if scheduler is None else _Cluster(scheduler)) as pool:
        finished: list[Finished[Item, Result]] = []
        while True:
            # Workers get their next items first, so that they do not wait for the caller.
            for item in islice(pending, max(pool.capacity() - len(running), 0)):
                running[pool.submit(partial(_attempt, function, item))] = item
            yield from finished
            if not running:
                return
            waiting()
            done = wait(running, _TICK_S, FIRST_COMPLETED).done
            finished = [Finished(running.pop(future), *pool.outcome(future)) for future in done]


def _attempt(function: Callable[[Item], Result], item: Item) -> tuple[Result | None, Exception | None]:
    """Errors travel as values: Dask would write a raised one to its log, with the case's paths."""
    try:
        return function(item), None
    except Cancelled:
        raise
    except Exception as error:
        return None, error


class _LocalWorkers:
    """Pebble replaces a worker that dies, and fails only that worker's item."""

    def __init__(self, count: int) -> None:
        from joblib import cpu_count
        from joblib.externals.loky.backend import get_context
        from pebble import ProcessPool

        # Python's own start methods run the caller's script again, unless it guards against that.
        context = get_context("loky")
        self.count, (lifeline, self.held_end) = count, context.Pipe(duplex=False)
        limits = _thread_limits(max(1, cpu_count() // count))
        self.start = partial(ProcessPool, count, 0, _start_worker, (limits, lifeline), context)
        self.pool = self.start()

    def capacity(self) -> int:
        return self.count

    def submit(self, attempt: _Attempt) -> Future:
        if not self.pool.active:  # Pebble gives up if a worker dies while none is busy.
            self.pool.join()
            self.pool = self.start()
        return self.pool.schedule(attempt)

    def outcome(self, future: Future) -> tuple[Any, Exception | None]:
        from pebble import ProcessExpired

        return _outcome(future, ProcessExpired, BrokenExecutor)

    def close(self) -> None:
        self.pool.stop()
        self.pool.join()


def _thread_limits(share: int) -> dict[str, int]:
    """A worker's share of the cores, or the user's own limit if that is lower."""

    def limit(name: str) -> int:
        own = (os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "")).partition(",")[0].strip()
        return min(share, int(own) or share) if own.isdecimal() else share

    return {name: limit(name) for name in _THREAD_VARIABLES}


def _start_worker(limits: dict[str, int], lifeline: Connection) -> None:
    from threadpoolctl import threadpool_limits

    def end_with_parent() -> None:
        with suppress(OSError):
            lifeline.poll(None)  # Nothing is ever sent: it returns when the other end closes.
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.environ.update({name: str(count) for name, count in limits.items()})
    threadpool_limits(limits["OPENBLAS_NUM_THREADS"], "blas")  # NumPy is loaded already.


class _Cluster:
    """Dask itself gives a dead worker's items to the others."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError("--scheduler needs Dask: pip install 'brainrl[cluster]'") from error
        self.address, self.killed = address, distributed.KilledWorker
        if not address.strip():  # Given no address, Dask would start a cluster of its own.
            raise InputError("--scheduler: needs an address, such as tcp://HOST:8786")
        try:
            self.client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address}: no Dask scheduler answers there") from error
        self.executor = self.client.get_executor(pure=False)

    def capacity(self) -> int:
        """Asked anew each time, since workers come and go. One item more makes an adaptive cluster grow."""
        if self.client.status != "running":
            raise self._lost()
        try:
            return int(sum(self.client.nthreads().values())) + 1
        except OSError as error:
            raise self._lost() from error

    def submit(self, attempt: _Attempt) -> Future:
        return self.executor.submit(attempt, key=f"brainrl-{uuid.uuid4().hex}")

    def outcome(self, future: Future) -> tuple[Any, Exception | None]:
        if future.cancelled():
            raise self._lost()
        return _outcome(future, self.killed)

    def close(self) -> None:
        self.client.close()

    def _lost(self) -> InputError:
        return InputError(f"--scheduler {self.address}: the connection was lost; run again to resume")


def _outcome(future: Future, *deaths: type[Exception]) -> tuple[Any, Exception | None]:
    try:
        return future.result()
    except deaths:
        return None, WorkerLost()
    except Cancelled:
        raise
    except Exception as error:  # The item or its result cannot be pickled.
        return None, error
