"""`brainrl scan`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from brainrl import jobs
from brainrl.cli import printing
from brainrl.cli.bars import progress_bars


def scan(
    root: Annotated[Path, Argument(metavar="ROOT", help="An archive of DICOM or image files, at any depth.")],
    out: Annotated[Path, Option("--out", help="The CSV file to write. An edited one is never replaced.")],
    rules: Annotated[
        Path | None, Option(help='A TOML file of series descriptions, such as t1ce = ["AX T1 POST*"].')
    ] = None,
) -> None:
    """List an archive's cases and their sequences in a table that you can edit, and give to any job."""
    from brainrl.imaging.sequences import MASK, SEQUENCES

    with progress_bars() as progress:
        result = jobs.scan(root, out, rules=rules, progress=progress)
    counts = (f"{sum(map(bool, result.columns[name]))} with {name}" for name in (*SEQUENCES, MASK))
    lines = [f"{len(result.columns['case'])} cases: {', '.join(counts)}"]
    printing.show(lines, printing.marked(result.warnings), "", out)
