"""The one loop behind every cohort run: skip what is finished, run the rest, and name what fails."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from brainrl.cohorts import folders
from brainrl.cohorts.results import CaseEvent, CaseOutcome, CohortResult, Ended
from brainrl.cohorts.sources import case_checksum, mask_of, stand_ins
from brainrl.errors import InputError
from brainrl.imaging.cases import Case
from brainrl.imaging.sequences import SEQUENCES
from brainrl.parallel import WorkerLost, run_each
from brainrl.progress import Progress, Update, silent, track
from brainrl.storage.staging import DiskFull, is_disk_full

FEW_CASES = 3
MAX_DEFAULT_WORKERS = 8
WORKER_BYTES = 2_500_000_000
_SUMMARY_EVERY_S = 30


@dataclass(frozen=True)
class Task:
    """One case's work. `settings` is the checksum of the options and models, which all cases share."""

    job: str
    case: Case
    out: Path | None
    settings: str
    mask_pattern: str | None = None
    age: float | None = None

    @property
    def folder(self) -> Path | None:
        return self.out and self.out / self.case.name

    @property
    def mask(self) -> Path | None:
        return mask_of(self.case, self.mask_pattern)

    def key(self) -> str:
        return case_checksum(self.case, self.mask, [self.settings, self.age])


CaseJob = Callable[[Task, Progress], CaseOutcome]
"""Runs one case, and writes its `result.json` if the task has a folder. It must be picklable."""


def default_workers(cases: int) -> int:
    """One per core, as far as memory allows. A few cases are over before new processes have paid off."""
    if cases <= FEW_CASES:
        return 1
    import psutil
    from joblib import cpu_count

    fitting = psutil.virtual_memory().available // WORKER_BYTES
    return int(max(1, min(cpu_count(), fitting, cases // 2, MAX_DEFAULT_WORKERS)))


def run_tasks(
    job: CaseJob,
    tasks: Sequence[Task],
    save: Callable[[CohortResult], None],
    *,
    workers: int | None,
    scheduler: str | None,
    on_case: Callable[[CaseEvent], None],
    progress: Progress,
) -> CohortResult:
    """The tasks share one job and `out`. `save` keeps its tables up to date, also after an interruption."""
    out = tasks[0].out
    with _stopping_on_full_disk(out), folders.held(out) if out else nullcontext():
        outcomes = {task.case.name: _earlier(task) for task in track(tasks, "checking", progress)}
        waiting = [task for task in tasks if outcomes[task.case.name].status == "pending"]
        # A case that killed an earlier run goes last, or every run would end at it.
        crashed = {task.case.name for task in waiting if out and folders.has_crashed(out, task.case.name)}
        waiting.sort(key=lambda task: task.case.name in crashed)
        skipped = [case for case, outcome in outcomes.items() if outcome.status == "done"]
        for finished, case in enumerate(skipped, 1):
            on_case(CaseEvent(finished, len(tasks), "skipped", case))
        finished, started, due = len(skipped), time.monotonic(), 0.0

        def tick(_: Update | None = None) -> None:
            progress(Update("cases", finished, len(tasks)))

        def so_far() -> CohortResult:
            return CohortResult(tasks[0].job, list(outcomes.values()), len(skipped))

        tick()
        # By all the cases, not by those left: one that crashed a worker must not get to crash this process.
        count = default_workers(len(tasks)) if workers is None else workers
        try:
            with closing(_outcomes(job, waiting, count, scheduler, tick)) as ended:
                for ran, outcome in enumerate(ended, 1):
                    outcomes[outcome.case], finished, now = outcome, finished + 1, time.monotonic()
                    if finished < len(tasks) and (now > due or len(waiting) - ran <= len(crashed)):
                        with suppress(PermissionError):  # On Windows, a spreadsheet locks the table it shows.
                            save(so_far())
                        due = now + _SUMMARY_EVERY_S
                    left = round((now - started) / ran * (len(waiting) - ran))
                    status: Ended = "failed" if outcome.status == "failed" else "done"
                    on_case(CaseEvent(finished, len(tasks), status, outcome.case, left, outcome.cause))
                    tick()
        finally:
            if out:
                for case in (case for case, outcome in outcomes.items() if outcome.status == "pending"):
                    folders.tidy(out / case)
                if finished > len(skipped) or not waiting:
                    save(so_far())
    return so_far()


@contextmanager
def _stopping_on_full_disk(out: Path | None) -> Iterator[None]:
    try:
        yield
    except (DiskFull, OSError) as error:
        if not is_disk_full(error):
            raise
        raise DiskFull(
            "the disk is full, so the run has stopped. Finished cases and earlier results are kept, "
            "but the tables may be out of date; free some space, and run again to resume",
            about=out,
        ) from error


def _earlier(task: Task) -> CaseOutcome:
    if task.out and not task.case.problem:
        return folders.recall(task.out, task.job, task.case.name, task.key) or CaseOutcome(task.case.name)
    return CaseOutcome(task.case.name)


def _outcomes(
    job: CaseJob, tasks: list[Task], workers: int, scheduler: str | None, tick: Callable[..., None]
) -> Generator[CaseOutcome, None, None]:
    run = partial(_run_one, job, tick if workers == 1 and scheduler is None else silent)
    with closing(run_each(run, tasks, workers=workers, scheduler=scheduler, waiting=tick)) as ended:
        for one in ended:
            task = one.item
            if one.error and is_disk_full(one.error):  # No fault of the case, and the next would fail too.
                raise one.error
            if one.result is None and task.out:
                # A folder that cannot be written is this case's cause already.
                with suppress(InputError, OSError):
                    folders.withdraw(task.out, task.job, task.case.name, _masks(task))
            yield one.result or CaseOutcome(task.case.name, "failed", _cause(one.error, task))


def _masks(task: Task) -> list[Path]:
    """A case's mask may be an earlier job's output in its folder."""
    with suppress(InputError):
        return [task.mask] if task.mask and task.mask.exists() else []
    return []


def _run_one(job: CaseJob, progress: Progress, task: Task) -> CaseOutcome:
    if task.case.problem:
        raise InputError(task.case.problem)
    key = task.out and task.key()  # Before reading, so that a file that changes meanwhile is run again.
    with folders.attempt(task.out, task.case.name) if task.out else nullcontext():
        outcome = job(task, progress)
    if task.out:
        outcome = replace(outcome, key=str(key))
        folders.remember(task.out, task.job, outcome)
    return outcome


def _in_cohort(option: str) -> str:
    """A cohort's images and ages are given in a table."""
    is_column = option in (*SEQUENCES, "brain-mask", "age")
    return f"the table's column {option.replace('-', '_')}" if is_column else f"--{option}"


def _cause(error: Exception | None, task: Task) -> str:
    """The text of an unforeseen error could hold anything, so only its kind is handed on."""
    if isinstance(error, InputError):
        names = {str(task.folder or ""): "its output folder"} | stand_ins(task.case, _masks(task))
        return " ".join(error.message.public(names, _in_cohort).splitlines())
    if isinstance(error, WorkerLost):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"a file could not be read or written ({error.strerror})"
    if isinstance(error, MemoryError):
        return "out of memory; try fewer --workers"
    return f"unexpected {type(error).__name__}; run this case alone to see the details"
