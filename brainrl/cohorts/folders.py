"""A cohort's output folder: what each finished case leaves for a later run, and the tables."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from brainrl.cohorts.results import CaseOutcome, CohortResult
from brainrl.errors import InputError
from brainrl.report.pages import add_report, write_report
from brainrl.results import RESULT_FORMAT
from brainrl.reviews import run_id
from brainrl.storage import staging
from brainrl.storage.files import COHORT_FILE, COHORT_RECORDS, SUMMARY_FILE, case_record, write_json
from brainrl.storage.locks import Timeout, locked
from brainrl.storage.outputs import Output, outputs_in, results_in
from brainrl.storage.tables.files import write_table


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Keep a second run out of the folder."""
    staging.check_output(out, ())
    (out / COHORT_RECORDS).mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / COHORT_RECORDS / "lock", wait=False))
        except Timeout:
            raise InputError("another cohort run is writing to this folder", about=out) from None
        yield


def remember(out: Path, job: str, outcome: CaseOutcome) -> None:
    """A record that was cut short does not parse, and so counts as none."""
    if result := _result_of(out / outcome.case, job):
        record = {"run": run_id(result.content), "outcome": asdict(outcome)}
        case_record(out / outcome.case, job).write_text(json.dumps(record), encoding="utf-8")


def note_images(folder: Path, checksum: str, jobs: Iterable[str]) -> None:
    """Other images may be another patient's, so they end every job's record of the case in `folder`."""
    noted = case_record(folder, "images")
    if not noted.is_file() or noted.read_bytes() != json.dumps(checksum).encode():
        for job in jobs:
            case_record(folder, job).unlink(missing_ok=True)
        noted.write_bytes(json.dumps(checksum).encode())


def recall(out: Path, job: str, case: str, key: Callable[[], str]) -> CaseOutcome | None:
    """The outcome of a case that was finished with this key, if all its files are as they were written.

    If other jobs have run on the case since, this job's result takes its place at the top again.
    """
    folder = out / case
    staging.recover(folder)
    with suppress(InputError, OSError, ValueError, KeyError, TypeError):
        record, result = json.loads(case_record(folder, job).read_bytes()), _result_of(folder, job)
        outcome = CaseOutcome(**record["outcome"])
        if result and record["run"] == run_id(result.content) and result.is_intact and outcome.key == key():
            staging.bring_forward(result, folder, partial(add_report, out=folder, case_id=case))
            return outcome
    return None


@contextmanager
def attempt(out: Path, case: str) -> Iterator[None]:
    """Only the death of this process leaves the mark that `has_crashed` finds."""
    mark = _mark_of(out, case)
    mark.touch()
    try:
        yield
    finally:
        mark.unlink(missing_ok=True)


def has_crashed(out: Path, case: str) -> bool:
    return _mark_of(out, case).exists()


def withdraw(out: Path, job: str, case: str, inputs: list[Path]) -> None:
    """Move a failed case's earlier result to where it cannot pass for this run's."""
    case_record(out / case, job).unlink(missing_ok=True)
    staging.withdraw(out / case, job, inputs)
    tidy(out / case)


def tidy(folder: Path) -> None:
    """Remove what a killed worker was writing."""
    staging.recover(folder)
    with suppress(OSError):
        folder.rmdir()


def write_summary(
    out: Path, result: CohortResult, inputs: list[Path], add_table: Callable[[Path], None]
) -> None:
    """Write all the tables, or none. They replace earlier ones only if they have all those ones' results."""
    keys = {one.case: one.key for one in result.cases if one.status == "done"}
    about = {"format": RESULT_FORMAT, "job": result.job, **result.about, "summary": result.summary}
    cohorts = {one.kind: one for one in outputs_in(out) if one.record == COHORT_FILE}
    before = cohorts[result.job].content.get("case_checksums") if result.job in cohorts else None
    renew = isinstance(before, dict) and before.items() <= keys.items()

    with staging.staged_output(out, inputs, renew=renew, finish=partial(add_report, out=out)) as new:
        write_table(new / SUMMARY_FILE, result.summary)
        add_table(new)
        write_json(new / COHORT_FILE, about | {"case_checksums": keys})
    for other in (one for one in outputs_in(out) if one.record == COHORT_FILE and one.folder != out):
        with suppress(InputError):
            write_report(other.folder)  # Its links lead from its new place.


def _result_of(folder: Path, job: str) -> Output | None:
    return next((one for one in results_in(folder) if one.kind == job), None)


def _mark_of(out: Path, case: str) -> Path:
    return out / COHORT_RECORDS / f"{case}.running"
