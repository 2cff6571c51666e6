"""Named training settings: `<task>/<name>.toml`. A preset lists only what differs from the defaults."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from brainrl.errors import InputError

_ROOT = Path(__file__).parent


class Settings(BaseModel):
    """Base of everything that a preset can set. A misspelled key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


SomeSettings = TypeVar("SomeSettings", bound=Settings)


def preset_names(task: str) -> list[str]:
    return sorted(path.stem for path in (_ROOT / task).glob("*.toml"))


def load_preset(task: str, preset: str | Path, schema: type[SomeSettings]) -> SomeSettings:
    """Read a shipped preset by name, or the user's own TOML file."""
    path = _ROOT / task / f"{preset}.toml" if preset in preset_names(task) else Path(preset)
    if not path.is_file():
        known = ", ".join(preset_names(task))
        raise InputError(f"no such preset for {task}; choose one of {known}, or a TOML file", about=preset)
    try:
        return schema.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not a TOML file ({error})", about=path) from error
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", about=path) from error
