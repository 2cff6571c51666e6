"""A cohort's output folder: what each finished case leaves for a later run, and the tables."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from brainrl.cohorts.results import FEATURES_FILE, SUMMARY_FILE, CaseOutcome, CohortResult
from brainrl.errors import InputError
from brainrl.report.pages import add_report, case_id_in, write_report
from brainrl.results import RESULT_FORMAT
from brainrl.reviews import run_id
from brainrl.storage import staging
from brainrl.storage.files import COHORT_FILE, REPORT_FILE, digest, free_path, write_json
from brainrl.storage.locks import Timeout, locked
from brainrl.storage.outputs import Output, outputs_in, results_in
from brainrl.tables.files import write_table

RECORDS = ".cohort"


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Keep a second run out of the folder."""
    staging.check_output(out, ())
    (out / RECORDS).mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / RECORDS / "lock", wait=False))
        except Timeout:
            raise InputError("another cohort run is writing to this folder", about=out) from None
        yield


def remember(out: Path, job: str, outcome: CaseOutcome) -> None:
    """A record that was cut short does not parse, and so counts as none."""
    if result := _result_of(out / outcome.case, job):
        record = {"run": run_id(result.content), "outcome": asdict(outcome)}
        _record_of(out, job, outcome.case).write_text(json.dumps(record), encoding="utf-8")


def recall(out: Path, job: str, case: str, key: Callable[[], str]) -> CaseOutcome | None:
    """The outcome of a case that was finished with this key, if all its files are as they were written.

    If other jobs have run on the case since, this job's result takes its place at the top again.
    """
    folder = out / case
    staging.recover(folder)
    with suppress(InputError, OSError, ValueError, KeyError, TypeError):
        record, result = json.loads(_record_of(out, job, case).read_bytes()), _result_of(folder, job)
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
    _record_of(out, job, case).unlink(missing_ok=True)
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

    def finish(new: Path) -> None:
        add_report(new, out)
        _keep_users_files(out, new)

    with staging.staged_output(out, inputs, renew=renew, finish=finish) as new:
        write_table(new / SUMMARY_FILE, result.summary)
        add_table(new)
        write_json(new / COHORT_FILE, about | {"case_checksums": keys})
    for other in (one for one in outputs_in(out) if one.record == COHORT_FILE and one.folder != out):
        with suppress(InputError):
            write_report(other.folder)  # Its links lead from its new place.


def _keep_users_files(out: Path, new: Path) -> None:
    """A table that the user has edited, or a page of their own, stays in sight as `NAME-earlier-N`."""
    outputs = outputs_in(out)

    def is_edited(name: str) -> bool:
        """Earlier versions kept no checksums here. Their tables go to `earlier-N` in any case."""
        recorded = {one.files[name] for one in outputs if name in one.files}
        return recorded.isdisjoint({None, digest(out / name)})

    names = [name for name in (SUMMARY_FILE, FEATURES_FILE) if (new / name).exists() and is_edited(name)]
    names += [REPORT_FILE] * (case_id_in(out) is None)
    for path in (out / name for name in names if (out / name).is_file()):
        path.rename(free_path(out, f"{path.stem}-earlier-{{}}{path.suffix}"))


def _result_of(folder: Path, job: str) -> Output | None:
    return next((one for one in results_in(folder) if one.kind == job), None)


def _record_of(out: Path, job: str, case: str) -> Path:
    return out / RECORDS / f"{case}.{job}.json"


def _mark_of(out: Path, case: str) -> Path:
    return out / RECORDS / f"{case}.running"
