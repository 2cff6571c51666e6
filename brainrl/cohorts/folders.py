"""A cohort's output folder: what each finished case leaves for a later run, and the summary."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from brainrl.cohorts.results import COHORT_FILE, FEATURES_FILE, SUMMARY_FILE, CaseOutcome, CohortResult
from brainrl.cohorts.sources import checksum
from brainrl.errors import InputError
from brainrl.files import staged_output, write_json
from brainrl.report.pages import REPORT_FILE, case_id_in, write_report
from brainrl.reruns import set_aside
from brainrl.results import RESULT_FORMAT
from brainrl.reviews import read_result, run_id
from brainrl.swap import free_path
from brainrl.tables.files import write_table

_RECORDS = ".cohort"


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Keep a second run out of the folder."""
    with staged_output(out):
        (out / _RECORDS).mkdir(exist_ok=True)
    lock = FileLock(out / _RECORDS / "lock")
    try:
        with suppress(NotImplementedError):  # Some network drives have no locks.
            lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"{out}: another cohort run is writing to this folder") from None
    try:
        yield
    finally:
        lock.release()


def remember(out: Path, outcome: CaseOutcome, key: str) -> None:
    """A record that was cut short does not parse, and so counts as none."""
    record = {"key": key, "run": run_id(read_result(out / outcome.case)), "outcome": asdict(outcome)}
    _record_of(out, outcome.case).write_text(json.dumps(record), encoding="utf-8")


def recall(out: Path, case: str) -> tuple[str, CaseOutcome] | None:
    """A finished case's key and outcome, if its result is still that run's, with all its files."""
    with suppress(InputError, OSError, ValueError, KeyError, TypeError):
        record, result = json.loads(_record_of(out, case).read_bytes()), read_result(out / case)
        if record["run"] == run_id(result) and all((out / case / name).exists() for name in result["sha256"]):
            return record["key"], CaseOutcome(**record["outcome"])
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


def withdraw(out: Path, case: str, inputs: list[Path]) -> None:
    """Move a failed case's earlier result to `earlier-N`, where it cannot pass for this run's."""
    _record_of(out, case).unlink(missing_ok=True)
    set_aside(out / case, inputs)
    tidy(out / case)


def tidy(folder: Path) -> None:
    """Remove what a killed worker was writing."""
    if folder.is_dir():
        with suppress(InputError), staged_output(folder):
            pass
        with suppress(OSError):
            folder.rmdir()


def write_summary(out: Path, result: CohortResult, inputs: list[Path]) -> None:
    """A table that the user has edited, or a page of their own, is kept as `NAME-earlier-N`."""
    tables = {SUMMARY_FILE: result.summary} | (
        {FEATURES_FILE: result.features} if result.job == "radiomics" else {}
    )
    about = {"format": RESULT_FORMAT, "job": result.job, **result.about, "summary": result.summary}
    users = [out / REPORT_FILE] * (case_id_in(out) is None)
    with staged_output(out, inputs) as staging:
        for name, columns in tables.items():
            write_table(staging / name, columns)
            key = f"{Path(name).stem}_sha256"
            about[key] = checksum(None, [staging / name])
            if (out / name).is_file() and checksum(None, [out / name]) not in (about[key], _stored(out, key)):
                users.append(out / name)
        for path in filter(Path.is_file, users):
            kept = free_path(out, f"{path.stem}-earlier-{{}}{path.suffix}")
            (staging / kept.name).write_bytes(path.read_bytes())
        write_json(staging / COHORT_FILE, about)
        write_report(staging, cases_in=out)


def _stored(out: Path, key: str) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((out / COHORT_FILE).read_bytes())[key])
    return None


def _record_of(out: Path, case: str) -> Path:
    return out / _RECORDS / f"{case}.json"


def _mark_of(out: Path, case: str) -> Path:
    return out / _RECORDS / f"{case}.running"
