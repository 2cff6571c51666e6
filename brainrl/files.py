"""Writing that leaves either the whole output or nothing, and never touches an input."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from brainrl.errors import InputError

Folder = str | os.PathLike[str]

_STAGING_PREFIX = ".brainrl-partial-"
# Readers take these as the sign that a folder is complete.
_WRITTEN_LAST = ("result.json", "model.json")


@contextmanager
def staged_output(out: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder. Its entries move into `out` once the block ends without an error."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=out))
    except OSError as error:
        raise InputError(f"{out}: cannot write to this folder ({error.strerror})") from error
    try:
        yield staging
        entries = sorted(staging.iterdir(), key=lambda entry: entry.name in _WRITTEN_LAST)
        _refuse_overwriting([out / entry.name for entry in entries], list(inputs))
        for entry in entries:
            entry.replace(out / entry.name)
    finally:
        shutil.rmtree(staging)


def _refuse_overwriting(targets: list[Path], inputs: list[Path]) -> None:
    for target in filter(Path.exists, targets):
        if target.is_dir():
            raise InputError(f"{target}: a folder of this name is in the way; choose another output folder")
        if any(source.exists() and os.path.samefile(source, target) for source in inputs):  # noqa: PTH121
            raise InputError(f"{target}: the output would replace this input; choose another output folder")


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a figure that is not defined must be None, not NaN."""
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")
