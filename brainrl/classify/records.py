"""A table of cases joined with its labels: which column plays which part, and which rows count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from brainrl.classify.results import Columns
from brainrl.errors import InputError
from brainrl.messages import Message, Private
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.table import Table, words

AnyTable = Table | TableSource
MAX_AGE = 120
_NUMBER = re.compile(r"[-+]?[\d.,]+$")
_CASE_NAMES = ("case", "case_id", "patient", "patient_id", "subject", "subject_id", "participant_id", "id")


@dataclass(frozen=True, eq=False)
class Records:
    """`table` holds the features. `labels` has the same rows, and none of its columns becomes a feature.

    `warnings` says which rows were left out. Every part that is taken of these records adds to the same list.
    """

    table: Table
    labels: Table | None
    columns: Columns
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, table: AnyTable, labels: AnyTable | None, columns: Columns | None, only: Sequence[str] = ()
    ) -> "Records":
        """`only` keeps the rows that meet every condition, each `COLUMN=VALUE` or `COLUMN!=VALUE`."""
        table, columns = _loaded(table), columns or Columns()
        joined = None if labels is None else _joined(table, _loaded(labels), columns.case)
        records = cls(table, joined, columns)
        # A row of units or notes has neither a case nor a number.
        rows = zip(records.cases, zip(*table.columns.values(), strict=True), strict=True)
        records = records.take(
            np.array([bool(case) or any(_NUMBER.match(str(cell)) for cell in cells) for case, cells in rows])
        )
        for condition in only:
            records = records._where(condition)
        return records

    @property
    def tables(self) -> list[Table]:
        return [self.table] if self.labels is None else [self.labels, self.table]

    @property
    def files(self) -> list[Path]:
        """What no output may replace."""
        return [path for table in self.tables if (path := Path(table.name)).exists()]

    @property
    def case_column(self) -> str:
        return _case_column(self.table, self.columns.case, strict=self.labels is None)

    @property
    def cases(self) -> list[str]:
        cases = self.table.texts(self.case_column)
        for row, case in enumerate(cases):
            if "\ufffd" in case:
                raise self.table.cell_error(self.case_column, row, "is not UTF-8; save the file as CSV UTF-8")
        return cases

    def take(self, kept: np.ndarray) -> "Records":
        return replace(self, table=self.table.take(kept), labels=self.labels and self.labels.take(kept))

    def warn_of(self, rows: np.ndarray, text: str) -> None:
        if rows.any():
            self.warnings.append(f"{rows.sum()} of {len(rows)} {text}")

    def find(self, role: str) -> tuple[Table, str] | None:
        """Where a field of `Columns` is. A column that the user named must exist."""
        given = getattr(self.columns, role, None)
        for table in self.tables:
            if column := table.find(given or role) or (not given and _with_remark(table, role)):
                return table, column
        if given:
            raise self._missing(role)
        return None

    def need(self, role: str) -> tuple[Table, str]:
        if found := self.find(role):
            return found
        raise self._missing(role)

    def _missing(self, role: str) -> InputError:
        return InputError(
            Message.of(
                "no column {name}; name it with {option}, or join a table that has it with {--labels}",
                name=getattr(self.columns, role, None) or role,
                option=Message.option(f"{role.removesuffix('_days')}-column"),
            ),
            about=self.tables[0].name,
        )

    def ages(self) -> np.ndarray:
        """In years; all NaN without an age column."""
        if not (found := self.find("age")):
            return np.full(len(self.table), np.nan)
        table, column = found
        ages = table.numbers(column)
        for row in np.flatnonzero((ages < 0) | (ages > MAX_AGE)):
            raise table.cell_error(column, row, f"is not an age in years from 0 to {MAX_AGE}")
        return ages

    def _where(self, condition: str) -> "Records":
        if not (parts := re.fullmatch(r"(.+?)(!?=)(.*)", condition)):
            raise InputError(f"--only {condition}: write COLUMN=VALUE or COLUMN!=VALUE")
        name, relation, value = (part.strip() for part in parts.groups())
        for table in self.tables:
            if column := table.find(name):
                equal = np.array([_value_key(text) == _value_key(value) for text in table.texts(column)])
                if not (kept := equal == (relation == "=")).any():
                    raise InputError(f"no row has {condition}", about=table.name)
                return self.take(kept)
        raise InputError(f"--only {condition}: no column {name}")


def check_age(age: float | None) -> None:
    if age is not None and not 0 <= age <= MAX_AGE:
        raise InputError(f"age {age:g}: not an age in years from 0 to {MAX_AGE}")


def _loaded(table: AnyTable) -> Table:
    return table if isinstance(table, Table) else Table.load(table)


def _with_remark(table: Table, role: str) -> str | None:
    """`Age at MRI` and `Age (years)` are the age, but `age_group` is not."""
    remarks = {"at", "years", "year", "yrs", "y", "in"}
    found = [name for name in table.columns if words(name)[:1] == ["age"] and set(words(name)[1:2]) & remarks]
    return found[0] if role == "age" and len(found) == 1 else None


def _case_column(table: Table, given: str | None, strict: bool) -> str:
    """Two joined tables may call it differently, so a name that the user gives need be in one only."""
    names = [given] if given and strict else [*filter(None, [given]), *_CASE_NAMES]
    first = next(iter(table.columns))
    guess = first if words(first)[-1:] == ["id"] and len(names) > 1 else None
    if column := next(filter(None, map(table.find, names)), guess):
        return column
    raise InputError(
        Message.of(
            "no column {name}; name the column of case ids with {--case-column}", name=given or "case"
        ),
        about=table.name,
    )


def _value_key(text: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", text).casefold()


def _joined(table: Table, labels: Table, given: str | None) -> Table:
    """`labels` with one row for each row of `table`. A case without labels gets empty cells."""
    if given and not (table.find(given) or labels.find(given)):
        raise InputError(f"no column {given}", about=table.name)
    cases, labelled = (
        [_case_key(text) for text in one.texts(_case_column(one, given, strict=False))]
        for one in (table, labels)
    )
    if not set(cases) & set(labelled) - {""} and any("".join(keys).isdigit() for keys in (cases, labelled)):
        cases, labelled = _numbers_alone(cases), _numbers_alone(labelled)
    row_of: dict[str, int] = {}
    for row, key in enumerate(labelled):
        first = row_of.setdefault(key, row) if key else row
        if any(str(cells[first]) != str(cells[row]) for cells in labels.columns.values()):
            numbers = f"{labels.row_numbers[first]} and {labels.row_numbers[row]}"
            raise InputError(f"rows {numbers} are the same case, with different values", about=labels.name)
    rows = [row_of.get(key) for key in cases]
    if all(row is None for row in rows):
        raise InputError(
            Message.of("has none of the cases of {other}; see {--case-column}", other=Private(table.name)),
            about=labels.name,
        )
    columns = {
        name: ["" if row is None else cells[row] for row in rows] for name, cells in labels.columns.items()
    }
    return Table(labels.name, columns, [0 if row is None else labels.row_numbers[row] for row in rows])


def _case_key(case: str) -> str:
    """Spreadsheets drop leading zeros, and people change case."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", case).casefold()


def _numbers_alone(keys: list[str]) -> list[str]:
    """`study_7` is case 7 of a numbered table, provided that all cases share the text before their number."""
    prefixes = {key.rstrip("0123456789") for key in keys if key}
    return [key.removeprefix(*prefixes) for key in keys] if len(prefixes) == 1 else keys
