"""Tables as people save them: CSV in its dialects, and Excel."""

import csv
import io
import itertools
import math
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.storage.inputs import check_is_file

MAX_BYTES = 200_000_000
MAX_ROWS = 20_000
MAX_COLUMNS = 10_000
_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 60
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = tuple[int, list[Any]]
"""A row's number in its file, and its cells."""


def read_columns(path: Path) -> tuple[dict[str, list[Any]], list[int]]:
    """The cells under each heading, and each row's number in the file. Titles and blank rows are left out."""
    check_is_file(path, "a table")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"over the limit of {MAX_BYTES // 10**6} MB for a table", about=path)
    rows = _excel_rows(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _text_rows(path)
    start = _heading_index(rows) if rows else 0
    body = [(number, cells) for number, cells in rows[start + 1 :] if _is_data(cells, rows[start][1])]
    if not body:
        raise InputError("the table has no rows under a heading", about=path)
    heading = rows[start][1]
    for number, cells in body:
        if _filled(cells[len(heading) :]):
            raise InputError(f"row {number} has {len(cells)} cells under {len(heading)} headings", about=path)
    names = [str(cell) for cell in heading]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name}", about=path)
    padded = (cells + [""] * (len(names) - len(cells)) for _, cells in body)
    columns = {
        name: list(cells) for name, cells in zip(names, zip(*padded, strict=False), strict=False) if name
    }
    return columns, [number for number, _ in body]


def write_table(path: Path, columns: Mapping[str, Sequence[Any]], encoding: str = "utf-8") -> None:
    """Write a CSV file. A missing number is an empty cell, and no text can start a formula."""
    with path.open("w", newline="", encoding=encoding) as file:
        rows = itertools.chain([list(columns)], zip(*columns.values(), strict=True))
        csv.writer(file).writerows(map(_safe_cell, row) for row in rows)


def _safe_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
    return "" if isinstance(cell, float) and not math.isfinite(cell) else cell


def _text_rows(path: Path) -> list[Row]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("not UTF-8 text; save it as CSV UTF-8, or as .xlsx", about=path)
    try:
        delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
        return _kept_rows(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), path)
    except csv.Error as error:
        raise InputError(f"not a CSV file ({error})", about=path) from error


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows split into the same number of cells, and that number."""
    rows = filter(None, csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
    try:
        widths = Counter(len(row) for row in itertools.islice(rows, _SAMPLE_ROWS))
    except csv.Error:  # Under the wrong delimiter, a wide row is one cell that is too long.
        return 0, 0
    if 2 * widths[1] > widths.total() + _SAMPLE_ROWS // 6:
        return 0, 0
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _excel_rows(path: Path) -> list[Row]:
    import openpyxl  # Slow to import.

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(
                    f"unpacked, over the limit of {MAX_BYTES // 10**6} MB for a table", about=path
                )
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            if sheet.sheet_state == "visible":
                sheets[sheet.title] = _kept_rows(sheet.iter_rows(values_only=True), path)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError("not an Excel workbook, or a damaged one", about=path) from error
    tables = [name for name, rows in sheets.items() if sum(_filled(cells) > 1 for _, cells in rows) > 1]
    if len(tables) > 1:
        raise InputError(
            f"several sheets hold a table ({', '.join(tables)}); save one on its own", about=path
        )
    return sheets[tables[0]] if tables else []


def _kept_rows(rows: Iterable[Sequence[Any]], path: Path) -> list[Row]:
    kept = []
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() if isinstance(cell, str) else "" if cell is None else cell for cell in row]
        if _filled(cells):
            kept.append((number, cells))
        if len(kept) > MAX_ROWS + 1 or len(cells) > MAX_COLUMNS:
            raise InputError(f"over the limit of {MAX_ROWS} rows and {MAX_COLUMNS} columns", about=path)
    return kept


def _filled(cells: Sequence[Any]) -> int:
    return len(cells) - cells.count("")


def _heading_index(rows: list[Row]) -> int:
    """The first row about as full as the data. A table's index column may have no heading."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS]]
    usual = sorted(map(_filled, sample))[len(sample) * 3 // 4]
    for index, cells in enumerate(sample):
        has_index = cells[0] == "" and _filled(cells) > 1
        if _filled(cells) + has_index >= usual and not _is_comment(cells, usual):
            return index
    return len(sample) - 1


def _is_comment(cells: list[Any], width: int) -> bool:
    return str(cells[0]).startswith("# ") and _filled(cells) <= max(1, width // 2)


def _is_data(cells: list[Any], heading: list[Any]) -> bool:
    """Files joined end to end repeat their heading."""
    return cells != heading and not _is_comment(cells, len(heading))
