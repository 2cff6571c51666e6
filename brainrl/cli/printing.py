"""What the commands print."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from brainrl.classify.results import TablePrediction


def show(lines: Iterable[str], warnings: Iterable[str], scope: str, out: Path) -> None:
    typer.echo("\n".join(filter(None, [*lines, *warnings, scope, f"Written to {out}"])))


def marked(warnings: Iterable[str]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]


def dismissed_lines(result: Mapping[str, Any]) -> list[str]:
    """From a `result.json`."""
    return [
        f"Dismissed: {one['side']}, {place_text(one['size_mm'], one['center_ras_mm'])}, "
        f"confidence {one['confidence']:.2f}"
        for one in result.get("dismissed", ())
    ]


def place_text(size_mm: Iterable[float], center_ras_mm: Iterable[float]) -> str:
    size = " x ".join(f"{length:.0f}" for length in size_mm)
    return f"{size} mm at RAS ({', '.join(f'{position:.0f}' for position in center_ras_mm)})"


def estimate_lines(result: Mapping[str, Any]) -> list[str]:
    """From a `result.json`."""
    if result["prediction"] is None:
        return [f"No estimate: {result['reason']}.", *_shares("From age alone", result, "age_only")]
    return [
        f"Estimate: {result.get('prediction_name', result['prediction'])}",
        *_shares("Probabilities", result, "probabilities"),
        *_shares("From age alone", result, "age_only"),
        result["accuracy"],
    ]


def class_counts(table: "TablePrediction") -> str:
    answers = table.columns["prediction"]
    counts = [f"{answers.count(key)} {name}" for key, name in table.class_names.items()]
    counts += [f"{answers.count('')} with no estimate"] * ("" in answers)
    return f"{len(answers)} cases: {', '.join(counts)}"


@contextmanager
def telling_what_is_kept() -> Iterator[None]:
    """Ends by naming the subfolders into which a command has moved earlier files."""
    log, handler = logging.getLogger("brainrl.storage"), _Names()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        if handler.names:
            typer.echo(f"What was there before is kept in {', '.join(sorted(handler.names))}")


class _Names(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.names.add(f"{vars(record)['kept_in']}/")


def _shares(title: str, result: Mapping[str, Any], key: str) -> list[str]:
    names, shares = result.get("class_names", {}), result.get(key) or {}
    listed = ", ".join(f"{names.get(name, name)} {share:.2f}" for name, share in shares.items())
    return [f"{title}: {listed}"] * bool(listed)
