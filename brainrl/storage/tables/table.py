"""A table's cells by column, and how columns are found and read."""

import itertools
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.files import MAX_COLUMNS, MAX_ROWS, read_columns
from brainrl.storage.tables.numbers import AmbiguousNumber, decimal_mark, is_missing, parse_number

# Beside decimal commas, a point groups thousands: it must not pass as a plain number.
_DECIMAL_COMMA = str.maketrans(",.", ".,")


def words(name: str) -> list[str]:
    """A column name's words in lower case, however they are joined."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower())


def spelling(name: str) -> str:
    """What stays of a name when case, spaces and punctuation do not count."""
    return "".join(words(name))


@dataclass(frozen=True, eq=False)
class Table:
    """`name` and `row_numbers` are for messages."""

    name: str
    columns: dict[str, list[Any]]
    row_numbers: list[int]

    @classmethod
    def load(cls, source: TableSource) -> "Table":
        if isinstance(source, str | os.PathLike):
            return cls(str(source), *read_columns(Path(source)))
        columns = {str(name).strip(): list(cells) for name, cells in source.items()}
        lengths = {len(cells) for cells in columns.values()}
        if len(lengths) != 1 or lengths == {0}:
            raise InputError("the table: needs one or more rows, and as many cells in every column")
        if max(lengths) > MAX_ROWS or len(columns) > MAX_COLUMNS:
            raise InputError(f"the table: over the limit of {MAX_ROWS} rows and {MAX_COLUMNS} columns")
        table = cls("the table", columns, list(range(1, max(lengths) + 1)))
        return table.take([not all(map(is_missing, row)) for row in zip(*columns.values(), strict=True)])

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> str | None:
        """The column of this name, however it is spelled."""
        return name if name in self.columns else self._by_spelling.get(spelling(name))

    def take(self, kept: Sequence[bool] | np.ndarray) -> "Table":
        columns = {name: list(itertools.compress(cells, kept)) for name, cells in self.columns.items()}
        return replace(self, columns=columns, row_numbers=list(itertools.compress(self.row_numbers, kept)))

    def texts(self, column: str) -> list[str]:
        """The cells as text. A whole number has no decimals, and a missing cell is empty."""
        cells = self.columns[column]
        whole = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells)
        return ["" if is_missing(cell) else str(cell).strip() for cell in whole]

    def numbers(self, column: str) -> np.ndarray:
        """The cells as numbers. Missing and infinite values are NaN."""
        values, texts = self._parsed(column)
        if texts:
            raise self.cell_error(column, texts[0], "is not a number; correct it, or leave the cell empty")
        return values

    def numbers_unless_text(self, column: str) -> np.ndarray | None:
        """None for a column that is mostly text. A stray word among numbers is an error."""
        values, texts = self._parsed(column)
        if len(texts) >= np.count_nonzero(~np.isnan(values)):
            return None
        return self.numbers(column) if texts else values

    def cell_error(self, column: str, row: int | np.integer, cause: str) -> InputError:
        cell = " ".join(str(self.columns[column][row]).split())[:60]
        return InputError(f"row {self.row_numbers[row]}, column {column}: '{cell}' {cause}", about=self.name)

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {spelling(name): name for name in reversed(self.columns)}

    @cached_property
    def _decimal_mark(self) -> str | None:
        return decimal_mark(itertools.chain.from_iterable(self.columns.values()))

    def _parsed(self, column: str) -> tuple[np.ndarray, list[int]]:
        """The values, and the rows that hold text."""
        cells = self.columns[column]
        mark = decimal_mark(cells) or self._decimal_mark
        # Most columns hold plain numbers, which NumPy reads at once. The others are read one by one.
        with suppress(ValueError, TypeError, AttributeError):
            plain = [cell.translate(_DECIMAL_COMMA) for cell in cells] if mark == "," else cells
            values = np.array(plain, float).reshape(len(cells))
            return np.where(np.isfinite(values), values, np.nan), []
        values, texts = np.full(len(cells), np.nan), []
        for row, cell in enumerate(cells):
            try:
                values[row] = parse_number(cell, mark)
            except AmbiguousNumber as error:
                raise self.cell_error(
                    column, row, "has a decimal or a thousands comma; write it without"
                ) from error
            except ValueError:
                texts.append(row)
        return values, texts
