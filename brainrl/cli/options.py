"""Each option that commands share, and how a command is made from their names."""

from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from brainrl.errors import InputError

Command = Callable[..., None]
Declared = Callable[[str], Parameter]
"""An option or an argument that still needs its name."""
REQUIRED = Parameter.empty


def option(kind: Any, about: str, default: Any = None, **more: Any) -> Declared:
    """`more` goes to Typer, such as `min` or `metavar`."""
    return lambda name: _parameter(name, kind, default, typer.Option(flag(name), help=about, **more))


def argument(metavar: str, about: str, default: Any = REQUIRED, kind: Any = Path) -> Declared:
    return lambda name: _parameter(name, kind, default, typer.Argument(metavar=metavar, help=about))


def _parameter(name: str, kind: Any, default: Any, described: Any) -> Parameter:
    annotation = Annotated[kind | None if default is None else kind, described]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


CROP_MODEL = "hippocampus_model"
_CASE = "A study's folder or file, in DICOM or named by sequence; or a folder or table of cases."
_COLUMN = option(str, "This column's name in your table.", metavar="NAME")
# Where commands mean different things by one name, a colon tells them apart.
OPTIONS = {
    "case": argument("CASE", _CASE, None),
    "data": argument("DATA", "A folder of labelled cases, or a table of them from `brainrl scan`."),
    "data:features": argument("DATA", "A table of features, or a folder or table of labelled cases."),
    "out": option(Path, "The folder to write to.", REQUIRED),
    "t1": option(Path, "T1 image: a file, a DICOM folder, or FOLDER#SERIES."),
    "t1ce": option(Path, "Contrast-enhanced T1 image, likewise."),
    "t2": option(Path, "T2 image, likewise."),
    "flair": option(Path, "FLAIR image, likewise."),
    "brain_mask": option(Path, "Your own mask of the brain, on any grid."),
    "mask": option(Path, "The tumor's mask; for many cases, `seg` or a pattern such as '*_seg.nii.gz'."),
    "age": option(float, "In years."),
    "model": option(Path, "A model folder, in place of the shipped model."),
    "model:tested": option(str, "Test this model folder, or `shipped`, and train nothing."),
    "tumor_model": option(Path, "The model for findings and evidence, in place of the shipped one."),
    CROP_MODEL: option(Path, "The model that finds the crops, in place of the shipped one."),
    "preset": option(str, "Run this preset's pipeline, such as dtcwt-drl, or a TOML file's."),
    "preset:training": option(str, "A named preset, or a TOML file of settings.", "default"),
    "params": option(Path, "A pyradiomics parameter file."),
    "min_confidence": option(float, "Leave out less confident findings.", 0.5, min=0, max=1),
    "scene": option(bool, "Also write scene.mrb, which opens in 3D Slicer.", False),
    "device": option(str, "auto, cpu, cuda or mps.", "auto"),
    "workers": option(int, "For many cases: local processes. By default, by cores and memory.", min=1),
    "scheduler": option(str, "For many cases: run on the cluster of this Dask scheduler.", metavar="ADDRESS"),
    "labels": option(Path, "A second table with outcomes and ages, joined by case."),
    "labels:ages": option(Path, "For many cases: a table of ages. By default, cases.csv."),
    "labels:diagnoses": option(Path, "A table of case, diagnosis and age. By default, cases.csv."),
    **{f"{role}_column": _COLUMN for role in ("case", "grade", "survival", "event", "diagnosis", "age")},
    "only": option(list[str], "Use only such rows; != leaves them out.", metavar="COLUMN=VALUE"),
    "sequence": option(str, "The sequence that the table describes, or the one to measure."),
    "segment": option(bool, "Segment every case, even one that has a mask.", False),
    "start_from": option(str, "Fine-tune this model folder, or `shipped`."),
    "volumes": option(Path, "Labelled volumes, from which a slice model learns the brain's other levels."),
    "steps_scale": option(float, "Train for this multiple of the preset's steps.", 1.0, min=0),
    "seed": option(int, "Seed of every random choice.", 0, min=0),
    "credit": option(str, "Whose data this is, for the model card."),
    "repeats": option(int, "Cross-validate so many times, on different folds.", min=1),
    "ablation": option(bool, "Also train the five simpler Q-networks.", False),
    "pretrained": option(str, "Add a pretrained network as a baseline: a folder, or a Hugging Face name."),
}


def command(function: Callable[..., object], names: str, about: str = "", /, **own: Declared) -> Command:
    """`names` are keys of `own` or `OPTIONS`, which `function` takes. Its docstring is the default help."""

    def run(**given: Any) -> None:
        function(**_with_columns(given))

    parameters = [(OPTIONS | own)[key](key.partition(":")[0]) for key in names.split()]
    run.__doc__, run.__signature__ = about or function.__doc__, Signature(parameters)  # type: ignore[attr-defined]
    return run


def takes(names: str, **own: Declared) -> Callable[[Callable[..., object]], Command]:
    """`command` as a decorator."""
    return lambda function: command(function, names, **own)


def _with_columns(given: dict[str, Any]) -> dict[str, Any]:
    """As jobs take them: the `--*-column` options become `columns`."""
    named = {name.removesuffix("_column"): given.pop(name) for name in [*given] if name.endswith("_column")}
    if not named:
        return given
    from brainrl.classify.dementia.results import DementiaColumns
    from brainrl.classify.results import Columns

    named["survival_days"] = named.pop("survival", None)
    return given | {"columns": (DementiaColumns if "diagnosis" in named else Columns)(**named)}


def study_source(case: Path | None, **files: Path | None) -> Path | dict[str, Path]:
    """What `CASE` and the sequence options name. An option replaces or adds to the folder's own images."""
    given = {name: path for name, path in files.items() if path}
    if case is None and not set(given) - {"brain_mask"}:
        raise InputError("no study: give a case folder, or images with --t1, --t1ce, --t2 or --flair")
    if case is None or not given:
        return case or given
    from brainrl.imaging.finding.layouts import find_sequences

    return find_sequences(case, given)
