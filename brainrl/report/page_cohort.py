"""The page that lists a cohort's cases, and links each to its own."""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.report.blocks import Block, Link, Page, TableBlock, Text, label, model_cards, section, warnings
from brainrl.reviews import read_review
from brainrl.storage.files import REPORT_FILE
from brainrl.storage.outputs import BESIDE, results_in

_UNITS = {"_ml": " (mL)", "_mm2": " (mm²)"}


def columns_of(folder: Path, content: Mapping[str, Any]) -> dict[str, list[Any]]:
    """A cohort's summary or, for a classified table, its `predictions.csv`."""
    if "summary" in content:
        return dict(content["summary"])
    with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
        heading, *rows = csv.reader(file)
    columns = dict(zip(heading, map(list, zip(*rows, strict=True)), strict=True))
    shares = [name for name in heading if name.startswith(("p_", "age_only_p_"))]
    return columns | {name: [cell and f"{float(cell):.4f}" for cell in columns[name]] for name in shares}


def cohort_page(
    content: Mapping[str, Any], columns: Mapping[str, Sequence[Any]], folder: Path, is_beside: bool
) -> Page:
    """The cases lie in `folder` or, if that `is_beside` a later job's tables, in the one above."""
    cases, job = columns["case"], content.get("job") or content["task"]
    counts = [f"{count} {status}" for status, count in sorted(Counter(columns.get("status", ())).items())]
    about_top = "The confidence and the side are those of the most confident finding." * ("side" in columns)
    if any(columns.get("dismissed", ())):
        about_top += " Dismissed counts what the agent looked at and rejected."
    note = content.get("accuracy", about_top.strip())
    blocks: list[Block] = [
        Text(f"{len(cases)} cases: {', '.join(counts)}".removesuffix(": "), "lead"),
        *warnings(content.get("warnings", ())),
        *section("Failed", _listed("Cause", cases, columns.get("cause", ()))),
        *section("No estimate", _listed("Reason", cases, columns.get("reason", ()))),
        *section("Cases", [_table(job, columns, folder, is_beside), Text(note, "note")]),
        *section("Warnings", _listed("Warnings", cases, columns.get("warnings", ()))),
        *model_cards(content.get("models", {})),
    ]
    return Page(f"Cohort: {job.replace('_', ' ')}", content.get("scope", ""), blocks)


def _table(job: str, columns: Mapping[str, Sequence[Any]], folder: Path, is_beside: bool) -> TableBlock:
    """Positions and lengths are left to the cases' own pages."""
    links: list[Link | str] = []
    cases_in, reviews = folder.resolve().parent if is_beside else folder, []
    for row, case in enumerate(columns["case"]):
        # A pending case may still have the page of a run with other options.
        is_done = "status" not in columns or columns["status"][row] == "done"
        results = results_in(cases_in / case) if is_done else []
        own = next((one.folder for one in results if one.kind == job), None)
        place = (case,) if own in (None, cases_in / case) else (case, BESIDE.format(job))
        has_page = own and (own / REPORT_FILE).is_file()
        links.append(Link(case, (*place, REPORT_FILE), is_beside) if has_page else case)
        reviews.append(_review_text(own) if own else "")
    shown = {
        name: cells
        for name, cells in {**columns, "case": links, "review": reviews}.items()
        if name not in ("cause", "reason", "warnings")
        and not name.endswith("_mm")
        and set(cells) - {None, ""}
    }
    return TableBlock([*map(_heading, shown)], list(zip(*shown.values(), strict=True)))


def _listed(title: str, cases: Sequence[str], texts: Sequence[str]) -> list[Block]:
    rows = [(case, text.replace(" | ", "\n")) for case, text in zip(cases, texts, strict=False) if text]
    return [TableBlock(("Case", title), rows)] if rows else []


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
