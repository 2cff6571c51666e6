"""The job that rebuilds a folder's report."""

from pathlib import Path

from brainrl.errors import InputError
from brainrl.files import Folder
from brainrl.progress import Progress, silent, track
from brainrl.report.pages import case_id_in, cases_listed, stored_in, write_report


def report(folder: Folder, *, case_id: str | None = None, progress: Progress = silent) -> Path:
    """Write `report.html` anew from what lies in `folder`, with any review, and return its path.

    Args:
        folder: The output of a study, an evaluation or a cohort. A cohort's cases get their pages too.
        case_id: A study's heading. By default that of its present page, or else the folder's name.

    Raises:
        InputError: If the folder holds no result, or a damaged one. A cohort's other pages are still written.
    """
    folder = Path(folder)
    path, content = stored_in(folder)
    if (cases := cases_listed(path, content)) is None:
        known = case_id_in(folder) if case_id is None else case_id
        is_study = path.name == "result.json"
        return write_report(folder, folder.resolve().name * is_study if known is None else known)
    damaged, inside = [], {entry.name for entry in folder.iterdir()}
    for case in track(cases, "reports", progress):
        if case in inside and (folder / case / "result.json").is_file():
            try:
                write_report(folder / case, case)
            except InputError as error:
                damaged.append(error)
    index = write_report(folder)
    if damaged:
        raise damaged[0]
    return index
