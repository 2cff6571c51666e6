"""`brainrl models`."""

import typer

from brainrl import jobs


def models() -> None:
    """List the models that ship with BrainRL."""
    for model in jobs.list_models():
        typer.echo(f"{model['task']}: {model['name']}")
        for field in ("scope", "data", "terms", "command", "folder"):
            typer.echo(f"  {field}: {model[field]}")
