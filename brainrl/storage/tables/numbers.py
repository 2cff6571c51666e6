"""Numbers as they are typed in tables: decimal commas, thousands marks, and the many words for "missing"."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

MISSING = frozenset({
    "", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none",
    "missing", "unknown", "#n/a", "#div/0!", "#num!", "#value!", "\u221e", "-\u221e",
})  # fmt: skip
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2019": " ", "'": " "})
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[ {group}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


class AmbiguousNumber(ValueError):
    """A number such as 1,234, in a table that does not show what its comma means."""


def is_missing(cell: Any) -> bool:
    return str(cell).strip().lower() in MISSING


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark of the first cell that can be read one way only, if there is one."""
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            text = _plain(cell)
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
    return None


def parse_number(cell: Any, mark: str | None) -> float:
    """The cell's value, or NaN if it is missing or infinite. Raises `ValueError` for text."""
    text = _plain(str(cell))
    if text in MISSING or text.lstrip("+-") in ("inf", "infinity"):
        return math.nan
    if text in ("true", "false"):
        return float(text == "true")
    if not isinstance(cell, str):
        mark = "."
    if mark is None and "," in text and _EITHER_WAY.fullmatch(text):
        raise AmbiguousNumber(text)
    for decimal in (mark or ".", "." if mark == "," else ","):
        if _NUMBER[decimal].fullmatch(text):
            group = "," if decimal == "." else "."
            value = float(text.replace(group, "").replace(" ", "").replace(",", "."))
            return value if math.isfinite(value) else math.nan
    raise ValueError(text)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip().lower()
