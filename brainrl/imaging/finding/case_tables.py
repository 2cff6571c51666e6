"""The table of case by sequence that `brainrl scan` writes, as users edit and save it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from brainrl.errors import InputError
from brainrl.imaging.formats.addresses import revealed, split_address
from brainrl.imaging.formats.io import is_image
from brainrl.imaging.sequences import BRAIN_MASK, MASK, SEQUENCES
from brainrl.storage.tables.table import Table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
CASE, PATIENT = "case", "patient"
EITHER = " | "
_PATIENT_HEADINGS = (PATIENT, "patient_id", "subject", "subject_id", "participant_id")
_HEADINGS = {
    CASE: (CASE, "case_id", "id", *_PATIENT_HEADINGS),
    PATIENT: _PATIENT_HEADINGS,
    "t1": ("t1", "t1w", "t1n"),
    "t1ce": ("t1ce", "t1c", "t1gd"),
    "t2": ("t2", "t2w"),
    "flair": ("flair", "t2f"),
    MASK: (MASK, "segmentation", "mask", "reference"),
    BRAIN_MASK: (BRAIN_MASK,),
}
_UNSAFE_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|\.$|^.{200}')


class Row(NamedTuple):
    """`images` has the addresses in each cell that is not empty. Two mean that the user has yet to choose."""

    number: int
    case: str
    patient: str
    images: dict[str, list[Path]]


def is_table_file(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def lists_images(table: Table) -> bool:
    """Whether a table names images, and is not one of features."""
    columns = filter(None, (_column(table, name) for name in SEQUENCES))
    return any(
        is_image(Path(text))
        or re.search(r"[/\\#]", text)
        or split_address(Path(table.name).parent / text)[0].exists()
        for column in columns
        for text in filter(None, table.texts(column))
    )


def read_rows(table: Table) -> Iterator[Row]:
    """One for each row that has a case. Paths count from the table's own folder."""
    columns = {role: column for role in _HEADINGS if (column := _column(table, role))}
    if not set(columns) & set(SEQUENCES):
        raise InputError(
            f"not a table of cases, it has no column {', '.join(SEQUENCES)}; `brainrl scan` makes one",
            about=table.name,
        )
    if CASE not in columns:
        raise InputError(f"no column {CASE}, to name each row", about=table.name)
    texts = {role: table.texts(column) for role, column in columns.items()}
    seen: dict[str, int] = {}
    for row, number in enumerate(table.row_numbers):
        cells = {role: column[row] for role, column in texts.items() if column[row]}
        if garbled := [role for role, text in cells.items() if "\ufffd" in text]:
            raise table.cell_error(columns[garbled[0]], row, "is not UTF-8; save the file as CSV UTF-8")
        name, patient = cells.pop(CASE, ""), cells.pop(PATIENT, "")
        if not cells and not (name and patient):
            continue  # A note under the table.
        if not name or _UNSAFE_NAME.search(name):
            raise table.cell_error(columns[CASE], row, "cannot name a case's folder; use letters and digits")
        if (first := seen.setdefault(name.casefold(), number)) != number:
            raise table.cell_error(columns[CASE], row, f"is also the case of row {first}; rename one")
        folder = Path(table.name).parent
        yield Row(number, name, patient, {role: _addresses(text, folder) for role, text in cells.items()})


def row_names(table: Table) -> list[str]:
    return table.texts(_column(table, CASE) or CASE)


def row_patients(table: Table) -> list[str]:
    """Empty where the table does not tell."""
    column = _column(table, PATIENT)
    return [text.casefold() for text in table.texts(column)] if column else [""] * len(table)


def _column(table: Table, role: str) -> str | None:
    return next(filter(None, map(table.find, _HEADINGS[role])), None)


def _addresses(cell: str, folder: Path) -> list[Path]:
    """Windows writes backslashes, and puts quotes around a copied path."""
    texts = (text.strip().strip('"').replace("\\", "/") for text in cell.split(EITHER))
    return [revealed(folder / (Path.home() / text[2:] if text[:2] == "~/" else text)) for text in texts]
