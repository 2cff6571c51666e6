"""The `brainrl` command. Commands import the engine only when they run, so that help is instant."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperGroup

from brainrl.cli import printing, studies, tools, training
from brainrl.errors import InputError

if TYPE_CHECKING:
    from brainrl.targets.target import Target


def all_commands() -> Any:
    """The whole command line, with every target and job."""
    from brainrl.targets import all_targets

    return typer.main.get_command(_app(list(all_targets().values())))


class _Overview(TyperGroup):
    """Lists the commands without the targets, which load NumPy. They are added once a command is chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        return all_commands().resolve_command(ctx, args)


def _app(targets: Sequence["Target"], **more: Any) -> typer.Typer:
    commands = studies.commands(targets) | tools.COMMANDS | {"compare": training.compare(targets)}
    commands["models"] = tools.models
    app = _group(studies.ABOUT, commands, **more)
    for name, about, own in (
        ("classify", "Estimate a class from images or a table.", studies.classify_commands()),
        ("train", "Train a model on labelled cases.", training.train_commands(targets)),
        ("evaluate", "Score a model on labelled cases.", training.evaluate_commands(targets)),
    ):
        app.add_typer(_group(about, dict(own)), name=name)
    return app


def _group(about: str, commands: Mapping[str, Callable[..., None]], **more: Any) -> typer.Typer:
    group = typer.Typer(help=about, no_args_is_help=True, add_completion=False, rich_markup_mode=None, **more)
    for name, function in commands.items():
        group.command(name)(function)
    return group


# Typer's own tracebacks could print voxels and file names from local variables.
app = _app((), cls=_Overview, pretty_exceptions_enable=False)


def main() -> None:
    # Torch's import makes a million lasting objects. Collecting among them, then and at exit, takes a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe cannot take every letter of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with printing.telling_what_is_kept():
            app(prog_name="brainrl")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename or 'a file'}: {error.strerror or error}", 2)


def _fail(message: str, status: int) -> None:
    typer.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
