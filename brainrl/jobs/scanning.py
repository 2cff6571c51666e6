"""The job that lists an archive's cases in a table."""

import os
from dataclasses import dataclass
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.finding.archives import find_cases
from brainrl.imaging.finding.case_tables import CASE
from brainrl.imaging.finding.rules import Rules, matches
from brainrl.imaging.scan_tables import TO_DO, candidates_of, is_unedited, row_of, with_checksum
from brainrl.progress import Progress, silent, track
from brainrl.storage.files import Folder
from brainrl.storage.staging import staged_output
from brainrl.storage.tables.files import write_table


@dataclass(frozen=True)
class Scan:
    """`columns` is the table. `warnings` name the rows that need an edit, and rules that match nothing."""

    columns: dict[str, list[str]]
    warnings: list[str]


def scan(
    root: Folder,
    out: str | os.PathLike[str] | None = None,
    *,
    rules: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Scan:
    """List every case under `root` with its image for each sequence. Every job takes the table as its data.

    Args:
        root: An archive of DICOM, NIfTI, NRRD or MetaImage files, in folders of any depth.
        out: The CSV file to write. One that was edited, or that a scan did not write, is never replaced.
        rules: A TOML file of series descriptions for each sequence. They come before the built-in rules.

    Raises:
        InputError: If there is no case, or `rules` or `out` cannot be used.
    """
    root, table = Path(root), None if out is None else Path(out)
    own_rules = Rules() if rules is None else Rules.load(Path(rules))
    _check_out(table)
    cases, rows, texts = find_cases(root, progress), [], set()
    if not cases:
        raise InputError(
            "holds no DICOM images, and no image files that are named for a sequence", about=root
        )
    for case in track(cases, "Listing cases", progress):
        candidates = candidates_of(case)
        rows.append(row_of(case, candidates, own_rules, root, table.parent if table else Path()))
        texts |= {one.text for one in candidates}
    warnings = [f"{row[CASE]}: {row[TO_DO]}" for row in rows if row[TO_DO]]
    warnings += [
        f"the {role} rule '{pattern}' matches no series"
        for role, patterns in own_rules.patterns.items()
        for pattern in patterns
        if not any(matches(pattern, text) for text in texts)
    ]
    result = Scan(with_checksum(rows), warnings)
    if table:
        _check_out(table)  # A large archive takes long enough for an edit meanwhile.
        # Excel needs the byte-order mark to read anything beyond ASCII.
        is_plain = all(cell.isascii() for row in rows for cell in row.values())
        with staged_output(table.parent) as staging:
            write_table(staging / table.name, result.columns, "utf-8" if is_plain else "utf-8-sig")
    return result


def _check_out(table: Path | None) -> None:
    if table and table.suffix.lower() != ".csv":
        raise InputError("the table must be named *.csv", about=table)
    if table and table.exists() and not is_unedited(table):
        raise InputError("exists and has been edited; delete it, or choose another name", about=table)
