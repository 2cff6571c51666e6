"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from brainrl.errors import InputError

Case = Annotated[
    Path | None,
    Argument(
        metavar="CASE",
        help="A study's folder or file, in DICOM or named by sequence; or a folder or table of cases.",
    ),
]
Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder of labelled cases, or a table of them from `brainrl scan`.")
]
Out = Annotated[Path, Option("--out", help="The folder to write to.")]
T1 = Annotated[Path | None, Option("--t1", help="T1 image: a file, a DICOM folder, or FOLDER#SERIES.")]
T1ce = Annotated[Path | None, Option("--t1ce", help="Contrast-enhanced T1 image, likewise.")]
T2 = Annotated[Path | None, Option("--t2", help="T2 image, likewise.")]
Flair = Annotated[Path | None, Option("--flair", help="FLAIR image, likewise.")]
BrainMask = Annotated[Path | None, Option(help="Your own mask of the brain, on any grid.")]
Model = Annotated[Path | None, Option("--model", help="A model folder, in place of the shipped model.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Scene = Annotated[bool, Option("--scene", help="Also write scene.mrb, which opens in 3D Slicer.")]
Preset = Annotated[str, Option(help="A named preset, or a TOML file of settings.")]
Params = Annotated[Path | None, Option("--params", help="A pyradiomics parameter file.")]
Column = Annotated[str | None, Option(help="This column's name in your table.", metavar="NAME")]
Credit = Annotated[str | None, Option(help="Whose data this is, for the model card.")]
Seed = Annotated[int, Option(min=0, help="Seed of every random choice.")]
StepsScale = Annotated[float, Option(min=0, help="Train for this multiple of the preset's steps.")]
Workers = Annotated[
    int | None, Option(min=1, help="For many cases: local processes. By default, by cores and memory.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="For many cases: run on the cluster of this Dask scheduler.")
]


def study_source(case: Path | None, **files: Path | None) -> Path | dict[str, Path]:
    """What `CASE` and the sequence options name. An option replaces or adds to the folder's own images."""
    given = {name: path for name, path in files.items() if path}
    if case is None and not set(given) - {"brain_mask"}:
        raise InputError("no study: give a case folder, or images with --t1, --t1ce, --t2 or --flair")
    if case is None or not given:
        return case or given
    from brainrl.imaging.finding.layouts import find_sequences

    return find_sequences(case, given)


def numbers(text: str, count: int, option: str) -> list[float]:
    """Parse an option's comma-separated millimeters."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if len(values) != count:
        raise InputError(f"{option} {text}: needs {count} numbers separated by commas")
    return values
