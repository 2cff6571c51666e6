"""The `brainrl` command. Commands import the engine only when they run, so that help is instant."""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from brainrl.cli import (
    classifying,
    cohorts,
    comparing,
    dementia,
    hippocampus,
    localizing,
    models,
    printing,
    radiomics,
    scanning,
    segmenting,
)
from brainrl.errors import InputError

_STYLE = {"no_args_is_help": True, "add_completion": False, "rich_markup_mode": None}

# Typer's own tracebacks could print voxels and file names from local variables.
app = typer.Typer(
    help="Find, outline and classify brain tumors and the hippocampus in MRI. For research only.",
    pretty_exceptions_enable=False,
    **_STYLE,  # type: ignore[arg-type]
)
train = typer.Typer(help="Train a model on labelled cases.", **_STYLE)  # type: ignore[arg-type]
classify = typer.Typer(help="Estimate a class from images or a table.", **_STYLE)  # type: ignore[arg-type]
evaluate = typer.Typer(help="Score a model on labelled cases.", **_STYLE)  # type: ignore[arg-type]

app.command("demo")(localizing.demo)
app.command("localize")(localizing.localize)
app.command("segment")(segmenting.segment)
app.command("denoise")(segmenting.denoise)
app.command("radiomics")(radiomics.radiomics)
app.command("scan")(scanning.scan)
app.command("report")(cohorts.report)
app.command("compare")(comparing.compare)
app.command("models")(models.models)
train.command("tumor")(localizing.train_tumor)
train.command("segment")(segmenting.train_segment)
train.command("hippocampus")(hippocampus.train_hippocampus)
evaluate.command("hippocampus")(hippocampus.evaluate_hippocampus)
evaluate.command("tumor")(localizing.evaluate_tumor)
evaluate.command("segment")(segmenting.evaluate_segment)
for task in ("grade", "survival"):
    classify.command(task)(classifying.classify)
    train.command(task)(classifying.train)
    evaluate.command(task)(classifying.evaluate)
classify.command("dementia")(dementia.classify_dementia)
train.command("dementia")(dementia.train_dementia)
evaluate.command("dementia")(dementia.evaluate_dementia)
app.add_typer(classify, name="classify")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def main(refuse: Callable[[InputError], object] = lambda error: None) -> None:
    """`refuse` hears of bad input first, for a caller that words it in its own way."""
    # Torch's import makes a million lasting objects. Collecting among them, then and at exit, takes a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe cannot take every letter of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with printing.telling_what_is_kept():
            app(prog_name="brainrl")
    except InputError as error:
        refuse(error)
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename or 'a file'}: {error.strerror or error}", 2)


def _fail(message: str, status: int) -> None:
    typer.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
