"""Cells of grade, survival and diagnosis as classes."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from brainrl.classify.dementia import results as dementia
from brainrl.classify.records import Records
from brainrl.classify.results import CLASSES
from brainrl.errors import InputError
from brainrl.messages import Message
from brainrl.storage.tables.table import Table, spelling, words

UNKNOWN = -1
SURVIVAL_LIMITS_DAYS = (250, 500)
_SURVIVAL_NAMES = ["short (up to 250 days)", "medium (251 to 500 days)", "long (over 500 days)"]
_GRADE_WORDS = {
    **dict.fromkeys(("lgg", "low", "lowgrade", "lowergrade", "lowgradeglioma"), 0),
    **dict.fromkeys(("hgg", "high", "highgrade", "highgradeglioma", "gbm", "glioblastoma"), 1),
}
_WHO_GRADES = {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4, "i": 1, "ii": 2, "iii": 3, "iv": 4}
_EVENT_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "y", "dead", "death", "died", "deceased", "1deceased"), 1.0),
    **dict.fromkeys(("0", "false", "no", "n", "alive", "living", "censored", "0living"), 0.0),
    "": np.nan,
}
_EVENT_COLUMN_WORD = re.compile("event|dead|death|died|deceased|alive|censor(ed|ing)?|vital")
_ALIVE = re.compile(r"(?:alive\D*|>\s*)(\d+)\D*|(\d+)\s*\+|alive", re.IGNORECASE)
# Control, then dementia. These read a cell as lowercase words between single spaces.
_DIAGNOSES = (
    re.compile(r"(?:healthy |normal )?controls?|cn|nc|hc|(?:cognitively )?normal|healthy|"
               r"no[nt]? ?dement(?:ed|ia)|0(?: 0)?"),
    re.compile(r"dementia|demented|(?:ad|alzheimer ?s?)(?: disease| dementia)?|1(?: 0)?"),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`classes` index `class_names`, or are `UNKNOWN`. That has what each of the task's classes is here."""

    classes: np.ndarray
    class_names: dict[str, str]
    days: np.ndarray | None = None
    died: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """Every array has a row per case, in subclasses too."""
        arrays = {name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        return replace(self, **arrays)


def read_outcomes(task: str, records: Records) -> Outcomes:
    table, column = records.need(outcome_role(task))
    if task == "survival":
        return _survival(table, column, records)
    return _grades(table, column) if task == "grade" else _diagnoses(table, column)


def outcome_role(task: str) -> str:
    return {"grade": "grade", "survival": "survival_days", dementia.TASK: "diagnosis"}[task]


def _key(text: str) -> str:
    return "-" * text.startswith("-") + spelling(re.sub(r"[.,]0+$", "", text))


def _grades(table: Table, column: str) -> Outcomes:
    """LGG and HGG; or WHO grades, where 4 is high; or 0 and 1."""
    keys = [_key(text) for text in table.texts(column)]
    numbers = [_WHO_GRADES.get(re.sub(r"^(who)?(cns)?(grade|g)?", "", key)) for key in keys]
    seen = {number for number in numbers if number is not None}
    is_binary = seen == {0, 1} or seen == {0}
    classes = np.full(len(keys), UNKNOWN)
    for row, (key, number) in enumerate(zip(keys, numbers, strict=True)):
        if key in _GRADE_WORDS:
            classes[row] = _GRADE_WORDS[key]
        elif number is not None and (is_binary or number):
            classes[row] = number if is_binary else number == 4
        elif key:
            raise table.cell_error(column, row, "is not a grade; use LGG and HGG, or WHO grades 1 to 4")
    lower = sorted(seen - {4})
    if is_binary or not lower or set(keys) & set(_GRADE_WORDS):
        return Outcomes(classes, {name: name for name in CLASSES["grade"]})
    names = ["grade " + "-".join(map(str, sorted({lower[0], lower[-1]}))), "grade 4"]
    return Outcomes(classes, dict(zip(CLASSES["grade"], names, strict=True)))


def _diagnoses(table: Table, column: str) -> Outcomes:
    classes = np.full(len(table), UNKNOWN)
    for row, text in enumerate(table.texts(column)):
        fits = [bool(one.fullmatch(" ".join(words(text)))) for one in _DIAGNOSES]
        if any(fits) and not re.search(r"^-|[?<>]", text):
            classes[row] = fits.index(True)
        elif text:
            cause = "is neither control nor dementia; correct it, or leave it empty"
            raise table.cell_error(column, row, cause)
    return Outcomes(classes, {name: name for name in dementia.CLASSES})


def _survival(table: Table, column: str, records: Records) -> Outcomes:
    alive = [_ALIVE.fullmatch(text) for text in table.texts(column)]
    cells = [
        (seen[1] or seen[2] or "") if seen else cell
        for seen, cell in zip(alive, table.columns[column], strict=True)
    ]
    days = replace(table, columns={**table.columns, column: cells}).numbers(column)
    for row in np.flatnonzero(days < 0):
        raise table.cell_error(column, row, "is not a number of days from 0 up")
    # Without a recorded event, someone is known only to have lived that long.
    died = (_events(records) == 1) & np.array([not seen for seen in alive])
    # Someone last seen alive can only be placed in the last class, and only once past its limit.
    classes = np.where(died, np.digitize(days, SURVIVAL_LIMITS_DAYS, right=True), len(SURVIVAL_LIMITS_DAYS))
    is_certain = ~np.isnan(days) & (died | (days >= SURVIVAL_LIMITS_DAYS[-1]))
    names = dict(zip(CLASSES["survival"], _SURVIVAL_NAMES, strict=True))
    return Outcomes(np.where(is_certain, classes, UNKNOWN), names, days, died)


def _events(records: Records) -> np.ndarray:
    if found := records.find("event"):
        table, column = found
        keys = [_key(text) for text in table.texts(column)]
        for row in (row for row, key in enumerate(keys) if key not in _EVENT_WORDS):
            raise table.cell_error(column, row, "is not an event; use 1 for dead and 0 for alive")
        return np.array([_EVENT_WORDS[key] for key in keys])
    for table in records.tables:
        for name in table.columns:
            is_status = spelling(name) in ("status", "osstatus", "survivalstatus")
            if is_status or any(map(_EVENT_COLUMN_WORD.fullmatch, words(name))):
                raise InputError(
                    Message.of(
                        "no column event, but {name} may say who died; if 1 there means dead, "
                        "name it with {--event-column}, and otherwise recode or remove it",
                        name=name,
                    ),
                    about=table.name,
                )
    return np.ones(len(records.table))
