"""`report.html`: one self-contained page of what lies in a result folder. It loads no torch or matplotlib."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from brainrl.errors import InputError
from brainrl.report.blocks import Page, Text
from brainrl.report.evaluations import evaluation_page
from brainrl.report.page_cohort import cohort_page, columns_of
from brainrl.report.page_study import study_page
from brainrl.report.privacy import without_names
from brainrl.storage.files import CARD_FILE, COHORT_FILE, METRICS_FILE, REPORT_FILE, RESULT_FILE, sealed
from brainrl.storage.kinds import PREDICTIONS
from brainrl.storage.outputs import BESIDE, Output, outputs_in, read_output
from brainrl.storage.staging import recover, staged_output
from brainrl.storage.standing import Arrival
from brainrl.stored_results import reading, result_from_json

_CASE_ID = re.compile(r'<meta name="brainrl-case" content="([^"]*)">')


def write_report(folder: Path, case_id: str = "") -> Path:
    """Write anew the page of the study, evaluation or cohort in `folder`, and those in `result-<kind>`.

    Args:
        case_id: The study's heading. It must not be a patient's name.

    Raises:
        InputError: If the folder holds no result, or a damaged one.
    """

    def rebuild(staging: Path) -> None:
        last = shown_in(folder)
        others = [one for one in outputs_in(folder) if one.folder not in (folder, last.folder)]
        _write_page(staging, last, others, case_id, folder)

    folder = Path(folder)
    recover(folder)
    shown_in(folder)  # Before a folder that does not exist is made.
    with staged_output(folder, finish=rebuild):
        pass
    for one in (one for one in outputs_in(folder) if one.folder != folder):
        write_report(one.folder, case_id)
    return folder / REPORT_FILE


def add_report(staging: Path, out: Path, case_id: str = "") -> None:
    """Add its page to an output that is staged for `out`. It also shows the results that still hold there."""
    _write_page(staging, shown_in(staging), Arrival.of(staging, out).holding, case_id, out)


def shown_in(folder: Path) -> Output:
    """What the page is of: the last job's output. For a model, its training's metrics."""
    for one in outputs_in(folder):
        if one.record != CARD_FILE:
            return one
        if METRICS_FILE in one.files:
            return read_output(folder, METRICS_FILE)
    cause = f"has no {RESULT_FILE}, {METRICS_FILE} or {COHORT_FILE} that BrainRL can read"
    raise InputError(cause if folder.is_dir() else "no such folder", about=folder)


def cases_listed(output: Output) -> list[str]:
    """The cases of a cohort. A study or an evaluation has none."""
    with reading(output.content, output.folder / output.record):
        return [*map(str, columns_of(output.folder, output.content)["case"])] if _has_cases(output) else []


def is_study(output: Output) -> bool:
    return output.record == RESULT_FILE and not _has_cases(output)


def case_id_in(folder: Path) -> str | None:
    """The id on the folder's present page."""
    if not (folder / REPORT_FILE).is_file():
        return None
    match = _CASE_ID.search((folder / REPORT_FILE).read_text("utf-8", "replace"))
    return html.unescape(match[1]) if match else None


def _write_page(staging: Path, last: Output, others: Sequence[Output], case_id: str, out: Path) -> None:
    page = _page(last, out)
    for one in filter(is_study, others if is_study(last) else ()):
        with suppress(InputError):  # Another job's damaged result must not cost this one.
            also = _page(one, out)
            heading = [Text(f"Also for this study: {also.kind}", "h2"), Text(also.scope, "scope")]
            page = replace(page, blocks=[*page.blocks, *heading, *also.blocks])
    text = _template().render(page=page, case_id=case_id)
    (staging / REPORT_FILE).write_bytes(sealed(text.encode("utf-8", "replace")))


def _page(output: Output, out: Path) -> Page:
    with reading(output.content, output.folder / output.record):
        content = without_names(output.content)
        if output.record == METRICS_FILE:
            return evaluation_page(output.folder, content)
        if is_study(output):
            return study_page(output.folder, result_from_json(content))
        is_beside = out.resolve().name == BESIDE.format(output.kind)
        return cohort_page(content, columns_of(output.folder, content), out, is_beside)


def _has_cases(output: Output) -> bool:
    return output.record == COHORT_FILE or output.kind == PREDICTIONS


@cache
def _template() -> Template:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
