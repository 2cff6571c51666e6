"""For the modules that do not import `brainrl.storage` yet."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from brainrl.storage import staging
from brainrl.storage.files import Folder as Folder
from brainrl.storage.files import write_json as write_json
from brainrl.storage.outputs import IMAGES as IMAGES


def staged_output(out: Path, inputs: Iterable[Path] = ()) -> AbstractContextManager[Path]:
    return staging.staged_output(out, inputs, renew=out.name.startswith("checkpoints-"))
