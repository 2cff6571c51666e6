"""A cohort's summary as a table node, which also remembers where its cases and results are."""

import json
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.results import RESULT_FORMAT
from brainrl.reviews import read_review
from brainrl.scene import tables
from brainrl.scene.nodes import MAIN_NODE, TABLE, Folder, NodeGroup, Scene, recorded
from brainrl.storage.files import COHORT_FILE
from brainrl.storage.outputs import outputs_in
from brainrl.targets import target_of_job

REVIEWED = "reviewed"


class CohortNodes(NodeGroup):
    KIND = "Cohort"
    table = MAIN_NODE
    data: Path = recorded("data", Path)
    out: Path = recorded("out", Path)

    @classmethod
    def read(cls, scene: Scene, data: Path, out: Path) -> "CohortNodes":
        """As far as the run has come. Reading the same folder again refreshes its table."""
        job, summary = _stored(out)
        known = next((one for one in cls.all(scene) if one.out == out), None)
        cohort = known or cls(Folder.top(scene).add(TABLE, f"BrainRL cohort {out.name}"))
        cohort.annotate(data=str(data), out=str(out), job=job)
        if any(target_of_job(one.kind) for one in outputs_in(out)):
            summary["review"] = [_review_mark(out / case) for case in summary["case"]]
        tables.write_table(cohort.table, summary)
        return cohort

    def cases(self, status: str, column: str = "cause") -> dict[str, str]:
        """The cases that are `done`, `failed` or `pending`, each with its cell in `column`."""
        table = self.table.GetTable()
        names, statuses, cells = (table.GetColumnByName(name) for name in ("case", "status", column))
        rows = range(table.GetNumberOfRows()) if cells else ()
        return {names.GetValue(row): cells.GetValue(row) for row in rows if statuses.GetValue(row) == status}

    def mark_reviewed(self, case: str) -> None:
        table = self.table.GetTable()
        names = table.GetColumnByName("case")
        for row in (row for row in range(table.GetNumberOfRows()) if names.GetValue(row) == case):
            table.GetColumnByName("review").SetValue(row, REVIEWED)
        table.Modified()


def _stored(out: Path) -> tuple[str, dict[str, list[Any]]]:
    path = out / COHORT_FILE
    if not path.is_file():
        raise InputError("holds no cohort's results yet", about=out)
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > RESULT_FORMAT:
            raise InputError("written by a newer BrainRL; update the extension", about=path)
        summary = dict(content["summary"])
        if any(Path(case).name != case or case == ".." for case in summary["case"]):
            raise ValueError
        return str(content["job"]), summary
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("damaged, or not written by BrainRL", about=path) from error


def _review_mark(folder: Path) -> str:
    try:
        return REVIEWED if read_review(folder) else ""
    except InputError:
        return "unreadable"
