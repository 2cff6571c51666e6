"""The names that every output folder shares, and helpers for single files."""

import hashlib
import itertools
import json
import os
from pathlib import Path
from typing import Any

Folder = str | os.PathLike[str]

RESULT_FILE = "result.json"
COHORT_FILE = "cohort.json"
METRICS_FILE = "metrics.json"
CARD_FILE = "model.json"
REVIEW_FILE = "review.json"
REPORT_FILE = "report.html"
SUMMARY_FILE = "summary.csv"
FEATURES_FILE = "features.csv"
COHORT_RECORDS = ".cohort"


def case_record(folder: Path, job: str) -> Path:
    """Where a cohort run notes that `job` has finished the case in `folder`."""
    return folder.parent / COHORT_RECORDS / f"{folder.name}.{job}.json"


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a figure that is not defined must be None, not NaN."""
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def free_path(folder: Path, pattern: str) -> Path:
    """The first of `pattern`'s names, numbered from 1, that `folder` does not have."""
    paths = (folder / pattern.format(number) for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def digest(path: Path) -> str | None:
    """The SHA-256 of a file, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sealed(page: bytes) -> bytes:
    """A page is rebuilt long after its result, so it carries its own checksum."""
    return page + f"<!-- sha256 {hashlib.sha256(page).hexdigest()} -->\n".encode()


def is_sealed(path: Path) -> bool:
    """Whether this is a folder's page, as BrainRL wrote it."""
    if path.name != REPORT_FILE or not path.is_file():
        return False
    page = path.read_bytes()
    return page == sealed(page[: -len(sealed(b""))])
