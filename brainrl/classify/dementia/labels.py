"""Each case's diagnosis and age, from the user's table."""

import re
from pathlib import Path

import numpy as np

from brainrl.classify.dementia.results import DementiaColumns
from brainrl.classify.image_cohort import folder_table, labels_beside
from brainrl.classify.records import Records
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.table import Table, words

# For each of `CLASSES`. These read a cell as lowercase words between single spaces.
_SPELLINGS = (
    re.compile(r"(?:healthy |normal )?controls?|cn|nc|hc|(?:cognitively )?normal|healthy|"
               r"no[nt]? ?dement(?:ed|ia)|0(?: 0)?"),
    re.compile(r"dementia|demented|(?:ad|alzheimer ?s?)(?: disease| dementia)?|1(?: 0)?"),
)  # fmt: skip


def read_records(data: Path, labels: TableSource | None, columns: DementiaColumns | None) -> Records:
    labels = labels_beside(data) if labels is None and data.is_dir() else labels
    return Records.of(
        folder_table(data), None if labels is None else Table.load(labels), columns or DementiaColumns()
    )


def diagnoses(records: Records) -> np.ndarray:
    """Each row's class, or -1 where the cell is empty."""
    table, name = records.need("diagnosis")
    classes = np.full(len(table), -1)
    for row, text in enumerate(table.texts(name)):
        fits = [bool(one.fullmatch(" ".join(words(text)))) for one in _SPELLINGS]
        if any(fits) and not re.search(r"^-|[?<>]", text):
            classes[row] = fits.index(True)
        elif text:
            raise table.cell_error(
                name, row, "is neither control nor dementia; correct it, or leave it empty"
            )
    return classes
