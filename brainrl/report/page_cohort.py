"""The page that lists a cohort's cases, and links each to its own."""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.report import page_blocks as parts
from brainrl.report.page_blocks import Block, Link, Page, Table, Text, label, section
from brainrl.report.privacy import without_paths
from brainrl.reviews import read_review

REPORT_FILE = "report.html"
_UNITS = {"_mm": " (mm)", "_ml": " (mL)", "_mm2": " (mm²)"}


def columns_of(folder: Path, content: Mapping[str, Any]) -> dict[str, list[Any]]:
    """A cohort's summary or, for a classified table, its `predictions.csv`."""
    if "summary" in content:
        return dict(content["summary"])
    with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
        heading, *rows = csv.reader(file)
    return {
        name: [f"{float(cell):.4f}" if cell and "p_" in name else cell for cell in cells]
        for name, cells in zip(heading, zip(*rows, strict=True), strict=True)
    }


def cohort_page(content: Mapping[str, Any], columns: Mapping[str, Sequence[Any]], cases_in: Path) -> Page:
    cases, statuses = columns["case"], columns.get("status", ["done"] * len(columns["case"]))
    # A pending case may still have the page of a run with other options.
    linked = [
        s == "done" and (cases_in / c / REPORT_FILE).is_file() for c, s in zip(cases, statuses, strict=True)
    ]
    shown: dict[str, Sequence[Any]] = {
        name: cells for name, cells in columns.items() if name != "cause" and set(cells) - {None, ""}
    }
    shown["case"] = [
        Link(case, (case, REPORT_FILE)) if has else case for case, has in zip(cases, linked, strict=True)
    ]
    if any(
        reviews := [
            (has and _review_text(cases_in / case)) or "" for case, has in zip(cases, linked, strict=True)
        ]
    ):
        shown["review"] = reviews
    warned = [(case, text) for case, text in zip(cases, shown.pop("warnings", ()), strict=False) if text]
    failed = [(case, cause) for case, cause in zip(cases, columns.get("cause", ()), strict=False) if cause]
    counts = ", ".join(f"{count} {status}" for status, count in sorted(Counter(statuses).items()))
    blocks: list[Block] = [
        Text(f"{len(cases)} cases" + f": {counts}" * ("status" in columns), "lead"),
        *parts.warnings(content.get("warnings", ())),
        *section("Failed", _listed("Cause", failed)),
        *section("Cases", [Table([*map(_heading, shown)], list(zip(*shown.values(), strict=True)))]),
        Text(content.get("accuracy", "")),
        *section("Warnings", _listed("Warnings", warned)),
        *parts.model_cards(content),
    ]
    return Page(
        f"Cohort: {(content.get('job') or content['task']).replace('_', ' ')}",
        content.get("scope", ""),
        blocks,
    )


def _listed(title: str, rows: list[tuple[str, str]]) -> list[Block]:
    cells = [(case, without_paths(text.replace(" | ", "\n"))) for case, text in rows]
    return [Table(("Case", title), cells)] if rows else []


def _heading(name: str) -> str:
    unit = next((unit for unit in _UNITS if name.endswith(unit)), "")
    return label(name.removesuffix(unit)) + _UNITS.get(unit, "")


def _review_text(folder: Path) -> str:
    try:
        review = read_review(folder)
    except InputError:
        return "cannot be read"
    if review is None:
        return ""
    counts = Counter[str](one.decision for one in review.findings) + Counter(added=len(review.added))
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "reviewed"
