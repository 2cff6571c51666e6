"""A cohort's output folder: what each finished case leaves for a later run, and the summary."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from brainrl.cohorts.results import COHORT_FILE, SUMMARY_FILE, CaseOutcome, CohortResult
from brainrl.cohorts.sources import checksum
from brainrl.errors import InputError
from brainrl.files import staged_output, write_json
from brainrl.report.pages import REPORT_FILE, write_report
from brainrl.results import RESULT_FORMAT
from brainrl.reviews import RESULT_FILE, REVIEW_FILE, read_result, run_id
from brainrl.tables.files import write_table

_RECORDS = ".cohort"
_RELEASED_OUTPUTS = ("gradcam.nii.gz", "segmentation.nii.gz", "preview.png", "scene.mrb", "shap.png")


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


def withdraw(out: Path, case: str) -> None:
    """Move a failed case's earlier result to `earlier-N`, where it cannot pass for this run's."""
    folder = out / case
    _record_of(out, case).unlink(missing_ok=True)
    if (folder / RESULT_FILE).is_file():
        names = {*_RELEASED_OUTPUTS, "features.csv"}
        with suppress(InputError, KeyError, TypeError):
            names = set(read_result(folder)["sha256"])
        names |= {REPORT_FILE, REVIEW_FILE}
        earlier = _free(folder, "earlier-{}")
        earlier.mkdir()
        for entry in [folder / RESULT_FILE, *(one for one in folder.iterdir() if one.name in names)]:
            entry.replace(earlier / entry.name)
    tidy(folder)


def tidy(folder: Path) -> None:
    """Remove what a killed worker was writing."""
    if folder.is_dir():
        with suppress(InputError), staged_output(folder):
            pass
        with suppress(OSError):
            folder.rmdir()


def write_summary(out: Path, result: CohortResult, inputs: list[Path]) -> None:
    """A summary that the user has edited is kept as `summary-earlier-N.csv`."""
    summary = out / SUMMARY_FILE
    with staged_output(out, inputs) as staging:
        if summary.is_file() and checksum(None, [summary]) != _summary_checksum(out):
            (staging / _free(out, "summary-earlier-{}.csv").name).write_bytes(summary.read_bytes())
        write_table(staging / SUMMARY_FILE, result.summary)
        about = {"format": RESULT_FORMAT, "job": result.job, **result.about, "summary": result.summary}
        write_json(
            staging / COHORT_FILE, about | {"summary_sha256": checksum(None, [staging / SUMMARY_FILE])}
        )
        write_report(staging, cases_in=out)


def _summary_checksum(out: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((out / COHORT_FILE).read_bytes())["summary_sha256"])
    return None


def _record_of(out: Path, case: str) -> Path:
    return out / _RECORDS / f"{case}.json"


def _free(folder: Path, pattern: str) -> Path:
    return next(
        path for number in itertools.count(1) if not (path := folder / pattern.format(number)).exists()
    )
