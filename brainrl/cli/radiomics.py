"""The command that measures radiomics features."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from brainrl import jobs
from brainrl.cli import cohorts, options
from brainrl.errors import InputError


def radiomics(
    image: Annotated[
        Path, Argument(metavar="IMAGE", help="An image or series, a case, or a folder or table of cases.")
    ],
    out: Annotated[Path, Option("--out", help="The CSV file to write; for many cases, also a folder.")],
    mask: Annotated[
        Path | None,
        Argument(
            metavar="MASK",
            help="A label map, .seg.nrrd or DICOM SEG. Many cases bring their own, or take a pattern.",
        ),
    ] = None,
    params: options.Params = None,
    label: Annotated[str | None, Option(help="Measure this label or named segment, and not all.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure the 107 standard radiomics features. For a case folder: of every sequence in three regions."""
    from brainrl.imaging.finding.layouts import is_whole_study

    is_pattern = mask is None or not mask.exists()
    if cohorts.names_cohort(image if is_pattern and not label else None, scheduler):
        pattern = mask and str(mask)
        _measure_cohort(image, out, mask_pattern=pattern, params=params, workers=workers, scheduler=scheduler)
    if mask is None:
        raise InputError(
            "needs a MASK; only a folder or table of cases, without --label, has its own", about=image
        )
    is_number = label is not None and label.lstrip("-").isdecimal()
    if is_number and int(str(label)) < 1:
        raise InputError(f"--label {label}: labels count from 1")
    if not is_whole_study(image):
        row = jobs.radiomics(image, mask, out, params=params, label=int(str(label)) if is_number else label)
    elif label:
        raise InputError("--label needs a single image; a case folder is measured in all three regions")
    else:
        row = jobs.study_radiomics(image, mask, out, params=params)
    typer.echo(f"{len(row)} features written to {out}")


def _measure_cohort(data: Path, out: Path, **given: Any) -> None:
    """With `--out FILE.csv`, the cases go into the folder `FILE-cases` beside it."""
    from brainrl.cohorts.results import FEATURES_FILE
    from brainrl.storage.staging import staged_output

    is_file = out.suffix.lower() == ".csv" and not out.is_dir()
    if is_file and out.exists() and out.samefile(data):
        raise InputError("the output would replace this input; choose another name", about=out)
    folder = out.with_name(f"{out.stem}-cases") if is_file else out
    result = cohorts.run("radiomics", data, folder, **given)
    if not is_file or len(result.failed) == len(result.cases):
        cohorts.finish(result, folder)
    with staged_output(out.parent) as staging:
        (staging / out.name).write_bytes((folder / FEATURES_FILE).read_bytes())
    cohorts.finish(result, folder, f"{len(result.cases) - len(result.failed)} cases written to {out}")
