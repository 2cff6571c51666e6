"""`report.html`: one self-contained page of what lies in a result folder. It loads no torch or matplotlib."""

import html
import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from brainrl.errors import InputError
from brainrl.report.page_blocks import Page
from brainrl.report.page_cohort import REPORT_FILE as REPORT_FILE
from brainrl.report.page_cohort import cohort_page, columns_of
from brainrl.report.page_study import is_study, study_page
from brainrl.results import RESULT_FORMAT

_RESULT, _METRICS, _COHORT = "result.json", "metrics.json", "cohort.json"
_CASE_ID = re.compile(r'<meta name="brainrl-case" content="([^"]*)">')


def write_report(folder: Path, case_id: str = "", *, cases_in: Path | None = None) -> Path:
    """Write the page of the study, evaluation or cohort in `folder`, which may be a staging folder.

    Args:
        case_id: The study's heading. It must not be a patient's name.
        cases_in: Where a cohort's case folders lie, if not in `folder`.

    Raises:
        InputError: If the folder holds no result, or a damaged one.
    """
    folder = Path(folder)
    path, content = stored_in(folder)
    try:
        page = _page(path, content, cases_in or folder)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path}: damaged, or not written by BrainRL") from error
    partial = folder / f".{REPORT_FILE}.{os.getpid()}"
    try:
        partial.write_text(_template().render(page=page, case_id=case_id), "utf-8", "replace")
        return partial.replace(folder / REPORT_FILE)
    finally:
        partial.unlink(missing_ok=True)


def stored_in(folder: Path) -> tuple[Path, dict[str, Any]]:
    """The file that a page is made from. Where several jobs wrote to one folder, it is the last one's."""
    found = [path for name in (_COHORT, _METRICS, _RESULT) if (path := folder / name).is_file()]
    if not found:
        cause = f"has no {_RESULT}, {_METRICS} or {_COHORT}" if folder.is_dir() else "no such folder"
        raise InputError(f"{folder}: {cause}")
    path = max(found, key=lambda one: one.stat().st_mtime_ns)
    content = _load(path)
    if path.name == _RESULT and not is_study(content) and folder / _COHORT in found:
        cohort = _load(folder / _COHORT)  # A classified cohort has both files.
        if cohort.get("job") == content.get("task"):
            return folder / _COHORT, cohort
    return path, content


def cases_listed(path: Path, content: dict[str, Any]) -> list[str] | None:
    """The cases of a cohort, or None for a study or an evaluation."""
    if path.name == _METRICS or (path.name == _RESULT and is_study(content)):
        return None
    try:
        return [str(case) for case in columns_of(path.parent, content)["case"]]
    except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
        raise InputError(f"{path}: damaged, or not written by BrainRL") from error


def case_id_in(folder: Path) -> str | None:
    """The id on the folder's present page."""
    if not (folder / REPORT_FILE).is_file():
        return None
    match = _CASE_ID.search((folder / REPORT_FILE).read_text("utf-8", "replace"))
    return html.unescape(match[1]) if match else None


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        is_newer = content["format"] > RESULT_FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not written by BrainRL") from error
    if is_newer:
        raise InputError(f"{path}: format {content['format']} needs a newer BrainRL")
    return dict(content)


def _page(path: Path, content: dict[str, Any], cases_in: Path) -> Page:
    if path.name == _METRICS:
        from brainrl.report.page_evaluation import evaluation_page

        return evaluation_page(path.parent, content)
    if path.name == _RESULT and is_study(content):
        return study_page(path.parent, content)
    return cohort_page(content, columns_of(path.parent, content), cases_in)


@cache
def _template() -> Template:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
