"""What a cohort run returns, prints and leaves in its folder. Standard library only, for Slicer."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, cast

PREDICTIONS_FILE = "predictions.csv"

Status = Literal["done", "failed", "pending"]
Ended = Literal["done", "skipped", "failed"]
_LINE = re.compile(r"case\t(\d+)/(\d+)\t(done|skipped|failed)\t([^\t]*)\t(\d*)\t?(.*)")


@dataclass(frozen=True)
class CaseOutcome:
    """One case. `figures` are its cells in the summary, and `row` those in the job's own table.

    `cause` and `warnings` name no path and no patient.
    """

    case: str
    status: Status = "pending"
    cause: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    row: dict[str, Any] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    """What the run's cases share, such as `scope` and `models`."""
    key: str = ""
    """The checksum of all that decided its result, if that was written."""


@dataclass(frozen=True)
class CohortResult:
    """`cases` are in the order of the data. `skipped` of them were finished by an earlier run."""

    job: str
    cases: list[CaseOutcome]
    skipped: int = 0

    @property
    def failed(self) -> list[CaseOutcome]:
        return [one for one in self.cases if one.status == "failed"]

    @property
    def about(self) -> dict[str, Any]:
        return next((one.about for one in self.cases if one.about), {})

    @property
    def summary(self) -> dict[str, list[Any]]:
        """The columns of `summary.csv`."""
        names = column_names(one.figures for one in self.cases)
        return {
            "case": [one.case for one in self.cases],
            "status": [one.status for one in self.cases],
            **{name: [one.figures.get(name) for one in self.cases] for name in names},
            "warnings": [" | ".join(one.warnings) for one in self.cases],
            "cause": [one.cause for one in self.cases],
        }

    @property
    def features(self) -> dict[str, list[Any]]:
        """The columns of a radiomics cohort's `features.csv`. Only a case that is done has a row."""
        done = [one for one in self.cases if one.status == "done"]
        names = column_names(one.row for one in done)
        return {"case": [one.case for one in done], **{n: [one.row.get(n) for one in done] for n in names}}


def column_names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """In the order of the fullest row, whichever case comes first."""
    return list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))


@dataclass(frozen=True)
class CaseEvent:
    """The `finished`-th of `total` cases has ended. As text, it is the command's line on stderr."""

    finished: int
    total: int
    status: Ended
    case: str
    seconds_left: int | None = None
    cause: str = ""

    def __str__(self) -> str:
        left = "" if self.seconds_left is None else self.seconds_left
        cells = ("case", f"{self.finished}/{self.total}", self.status, self.case, left, self.cause)
        return "\t".join(re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", str(cell)) for cell in cells)

    @classmethod
    def parse(cls, line: str) -> "CaseEvent | None":
        """None for any other line."""
        if not (match := _LINE.fullmatch(line.rstrip("\r\n"))):
            return None
        finished, total, status, case, left, cause = match.groups()
        return cls(int(finished), int(total), cast(Ended, status), case, int(left) if left else None, cause)
