"""The table of case by sequence for a whole archive."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.cases import patient_of
from brainrl.imaging.dicom.patients import hidden
from brainrl.imaging.dicom.voxels import stacked
from brainrl.imaging.finding.archives import FoundCase
from brainrl.imaging.finding.candidates import FoundImage, by_role
from brainrl.imaging.finding.case_tables import CASE, EITHER, PATIENT
from brainrl.imaging.finding.layouts import candidates_in
from brainrl.imaging.finding.references import references_of
from brainrl.imaging.finding.rules import Rules
from brainrl.imaging.formats.addresses import address_of, digest
from brainrl.imaging.images import series_in
from brainrl.imaging.sequences import BRAIN_MASK, MASK, SEQUENCES
from brainrl.storage.tables.files import read_columns
from brainrl.storage.tables.numbers import MISSING

ROLES = (*SEQUENCES, MASK, BRAIN_MASK)
TO_DO, IMAGES, CHECKSUM = "to_do", "images", "checksum"


def candidates_of(case: FoundCase) -> list[FoundImage]:
    """A case's images, and the references that training would find for it."""
    if case.visit:
        masks, images = case.masks, [FoundImage.of(series) for series in case.visit.series]
    else:
        masks = tuple(references_of(case.source))
        images = [one for one in candidates_in(case.source) if one.role != MASK and one.address not in masks]
    return [*images, *(FoundImage(path, role=MASK, doubt=-1) for path in masks)]


def row_of(
    case: FoundCase, candidates: Sequence[FoundImage], rules: Rules, root: Path, home: Path
) -> dict[str, str]:
    """One case's cells, for a table in the folder `home`."""
    found, person = by_role(candidates, rules), case.visit.patient if case.visit else None

    def cell(one: FoundImage) -> str:
        series = one.series if one.series and not one.series.is_segmentation else None
        path = _seen_from(home, series.folder if series else one.address, root)
        path = hidden(path, [person]) if person else path
        text = (address_of(path, series.selector) if series else path).as_posix()
        return text if text[0].isalpha() or text[0] in "./" else f"./{text}"

    patient = case.patient or patient_of(case.name)
    if person and person.key:
        patient = person.id if person.id and not person.is_named_in(person.id) else f"id-{digest(person.key)}"
    age = re.fullmatch(r"(\d{1,3})Y?", case.visit.series[0].tags.age) if case.visit else None
    return {
        CASE: _as_text(case.name, "case"),
        PATIENT: _as_text(patient, "id"),
        **{role: EITHER.join(map(cell, found.get(role, ()))) for role in ROLES},
        "age": str(int(age[1])) if age and int(age[1]) else "",
        TO_DO: "; ".join(_to_do(found)),
        # What the user can choose from. Files show in their folder, but series numbers do not.
        IMAGES: "; ".join(
            f"#{one.selector} {one.title or one.tags.modality}" for one in series_in(candidates)
        ),
    }


def with_checksum(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """The columns. The last one tells a later scan whether the user has changed anything."""
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return columns | {CHECKSUM: [_checksum(columns)] * len(rows)}


def is_unedited(table: Path) -> bool:
    try:
        columns, _ = read_columns(table)
    except InputError:
        return False
    stored = set(columns.pop(CHECKSUM, ()))
    return stored == {_checksum(columns)}


def _checksum(columns: Mapping[str, Sequence[str]]) -> str:
    return "scan-" + digest(
        {name: [cell.strip().lstrip("'") for cell in cells] for name, cells in columns.items()}
    )


def _to_do(found: Mapping[str, Sequence[FoundImage]]) -> list[str]:
    notes = [] if set(found) & set(SEQUENCES) else ["no sequence was recognized"]
    for role in (role for role in ROLES if role in found):
        first, *others = found[role]
        if others:
            notes.append(f"keep one {role} of {len(found[role])}")
        elif first.problem:
            notes.append(f"{role}: check it, since the JSON file beside it is damaged")
        elif first.series and role in SEQUENCES:
            try:
                stacked(first.series)
            except InputError as error:
                notes.append(f"{role}: {error.cause}")
    return notes


def _seen_from(home: Path, path: Path, root: Path) -> Path:
    """Relative if the table and the archive would be moved together, and else absolute."""
    home, top = home.resolve(), root.resolve()
    real = top / os.path.relpath(path.absolute(), root.absolute())
    is_together = top.is_relative_to(home) or home.is_relative_to(top)
    return Path(os.path.relpath(real, home) if is_together else os.path.normpath(real))


def _as_text(name: str, prefix: str) -> str:
    """A spreadsheet would turn 007 into 7, 3-1 or MAR1 into a date, and =A1 into a formula."""
    is_date = re.fullmatch(r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+", name.lower())
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|\.$', "_", name)
    is_value = name.lower() in MISSING | {"true", "false"}
    return name if name[:1].isalpha() and not (is_date or is_value) else f"{prefix}-{name}"
