"""Reading pyradiomics parameter files."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from brainrl.errors import InputError
from brainrl.measure.radiomics.settings import Parameters

ParameterSource = str | os.PathLike[str] | Mapping[str, Any]
SETTINGS_COLUMN = "diagnostics_Configuration_Settings"
MAX_PARAMETER_BYTES = 1_000_000


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win, where pyradiomics refuses the file."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        for key, count in Counter(str(key.value) for key, _ in node.value).items():
            if count > 1:
                raise ValueError(f"{key} is set twice")
        return super().construct_mapping(node, deep)


def load_parameters(source: ParameterSource | None) -> Parameters:
    """A pyradiomics parameter file in YAML or JSON, its content, or the defaults."""
    if source is None or isinstance(source, Mapping):
        return checked_parameters(source or {}, "the radiomics parameters")
    path = Path(source)
    if not path.is_file():
        raise InputError("no such parameter file", about=path)
    if path.stat().st_size > MAX_PARAMETER_BYTES:
        raise InputError("over the limit of 1 MB for a parameter file", about=path)
    try:
        content = yaml.load(path.read_bytes(), _StrictLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"not a YAML or JSON file ({' '.join(str(error).split())})", about=path) from error
    if not isinstance(content, dict):
        raise InputError("needs one or more of the sections setting, imageType and featureClass", about=path)
    return checked_parameters({name: one for name, one in content.items() if one is not None}, path)


def checked_parameters(content: Mapping[str, Any], source: object) -> Parameters:
    try:
        return Parameters.model_validate(dict(content))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"][:3] if "[" not in str(part))
        cause = "not a pyradiomics setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{where}{cause.removeprefix('Value error, ')}", about=source) from error
