"""What the jobs that only measure return. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass, field
from typing import Any

from brainrl.results import Result, rounded


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurements(Result):
    """Named figures of one study: the result of a job, `task`, that needs no type of its own."""

    task: str
    figures: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    scope: str = "For research only, not for diagnosis."

    @property
    def kind(self) -> str:
        return self.task

    @property
    def summary_row(self) -> dict[str, Any]:
        return {name: rounded(value, 4) for name, value in self.figures.items()}

    @property
    def table_row(self) -> dict[str, Any]:
        return self.figures


@dataclass(frozen=True, eq=False, kw_only=True)
class Radiomics(Measurements):
    """`features` counts the `figures`, which are stored in `features.csv` alone."""

    NOT_PLAIN = ("figures", "models")

    task: str = "radiomics"
    sequences: list[str]
    features: int

    @property
    def summary_row(self) -> dict[str, Any]:
        return {"features": self.features, "sequences": " ".join(self.sequences)}
