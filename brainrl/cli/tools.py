"""The commands that denoise, measure, list and report."""

from pathlib import Path
from typing import Any

import typer

from brainrl import jobs
from brainrl.cli import cohorts, printing
from brainrl.cli.options import REQUIRED, argument, option, takes
from brainrl.errors import InputError
from brainrl.storage.files import FEATURES_FILE

_MASK = "A label map, .seg.nrrd or DICOM SEG. Many cases bring their own, or take a pattern."


@takes(
    "image out sigma",
    image=argument("IMAGE", "An MR image of any sequence."),
    out=option(Path, "The .nii or .nii.gz file to write.", REQUIRED),
    sigma=option(float, "The noise's standard deviation. By default, estimated."),
)
def denoise(image: Path, out: Path, sigma: float | None) -> None:
    """Remove noise from one image with the dual-tree complex wavelet transform."""
    printing.show([f"Noise: {jobs.denoise(image, out, sigma=sigma).noise_sigma:.3g}"], out)


@takes(
    "image out mask params label workers scheduler",
    image=argument("IMAGE", "An image or series, a case, or a folder or table of cases."),
    out=option(Path, "The CSV file to write; for many cases, also a folder.", REQUIRED),
    mask=argument("MASK", _MASK, None),
    label=option(str, "Measure this label or named segment, and not all."),
)
def radiomics(image: Path, out: Path, mask: Path | None, label: str | None, params: Any, **many: Any) -> None:
    """Measure the 107 standard radiomics features. For a case folder: of every sequence in three regions."""
    from brainrl.imaging.finding.layouts import is_whole_study

    is_pattern = mask is None or not mask.exists()
    if cohorts.names_cohort(image if is_pattern and not label else None, many["scheduler"]):
        _measure_cohort(image, out, mask_pattern=mask and str(mask), params=params, **many)
    if mask is None:
        raise InputError(
            "needs a MASK; only a folder or table of cases, without --label, has its own", about=image
        )
    number = int(label) if label and label.lstrip("-").isdecimal() else None
    if number is not None and number < 1:
        raise InputError(f"--label {label}: labels count from 1")
    if not is_whole_study(image):
        row = jobs.radiomics(image, mask, out, params=params, label=number or label)
    elif label:
        raise InputError("--label needs a single image; a case folder is measured in all three regions")
    else:
        row = jobs.study_radiomics(image, mask, out, params=params)
    typer.echo(f"{len(row)} features written to {out}")


def _measure_cohort(data: Path, out: Path, **given: Any) -> None:
    """With `--out FILE.csv`, the cases go into the folder `FILE-cases` beside it."""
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


@takes(
    "root out rules",
    root=argument("ROOT", "An archive of DICOM or image files, at any depth."),
    out=option(Path, "The CSV file to write. An edited one is never replaced.", REQUIRED),
    rules=option(Path, 'A TOML file of series descriptions, such as t1ce = ["AX T1 POST*"].'),
)
def scan(root: Path, out: Path, rules: Path | None) -> None:
    """List an archive's cases and their sequences in a table that you can edit, and give to any job."""
    from brainrl.imaging.sequences import MASK, SEQUENCES

    with printing.progress_bars() as progress:
        result = jobs.scan(root, out, rules=rules, progress=progress)
    counts = (f"{sum(map(bool, result.columns[name]))} with {name}" for name in (*SEQUENCES, MASK))
    warnings = (printing.WARNING + one for one in result.warnings)
    printing.show([f"{len(result.columns['case'])} cases: {', '.join(counts)}", *warnings], out)


@takes(
    "folder case_id",
    folder=argument("DIR", "The output folder of a study, cohort or evaluation."),
    case_id=option(str, "One study's heading, in place of its present one."),
)
def report(folder: Path, case_id: str | None) -> None:
    """Rebuild report.html, with the reviewer's decisions."""
    printing.show([], jobs.report(folder, case_id=case_id))


def models() -> None:
    """List the models that ship with BrainRL."""
    for model in jobs.list_models():
        typer.echo(f"{model['task']}: {model['name']}")
        for field in ("scope", "data", "terms", "command", "folder"):
            typer.echo(f"  {field}: {model[field]}")


COMMANDS = {"denoise": denoise, "radiomics": radiomics, "scan": scan, "report": report}
