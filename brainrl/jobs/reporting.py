"""The job that rebuilds a folder's report."""

from pathlib import Path

from brainrl.errors import InputError
from brainrl.progress import Progress, silent, track
from brainrl.report.pages import case_id_in, cases_listed, is_study, shown_in, write_report
from brainrl.storage.files import Folder
from brainrl.storage.outputs import results_in
from brainrl.storage.staging import recover


def report(folder: Folder, *, case_id: str | None = None, progress: Progress = silent) -> Path:
    """Write `report.html` anew from what lies in `folder`, with any review, and return its path.

    Args:
        folder: The output of a study, an evaluation or a cohort. A cohort's cases get their pages too.
        case_id: A study's heading. By default that of its present page, or else the folder's name.

    Raises:
        InputError: If the folder holds no result, or a damaged one. A cohort's other pages are still written.
    """
    folder = Path(folder)
    recover(folder)
    shown = shown_in(folder)
    if not (cases := cases_listed(shown)):
        known = case_id_in(shown.folder) if case_id is None else case_id
        return write_report(folder, folder.resolve().name * is_study(shown) if known is None else known)
    damaged, inside = [], {entry.name for entry in folder.iterdir()}
    for case in filter(inside.__contains__, track(cases, "reports", progress)):
        recover(folder / case)
        if results_in(folder / case):
            try:
                write_report(folder / case, case)
            except InputError as error:
                damaged.append(error)
    index = write_report(folder)
    if damaged:
        raise damaged[0]
    return index
