"""Messages on a pipe: a JSON header, then the raw bytes of each array.

Not pickle, because the two ends may run different versions of Python and NumPy.
"""

import dataclasses
import json
import os
import pkgutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

_HEADER_LENGTH = struct.Struct("<Q")

Packed = tuple[bytes, list[np.ndarray]]


def pack(message: Any) -> Packed:
    """Raises `TypeError` for a value that cannot travel, before anything is written."""
    arrays: list[np.ndarray] = []
    content = _encode(message, arrays)
    layouts = [(array.dtype.str, array.shape, _order(array)) for array in arrays]
    return json.dumps([content, layouts]).encode("ascii"), arrays


def write(stream: IO[bytes], packed: Packed) -> None:
    header, arrays = packed
    stream.write(_HEADER_LENGTH.pack(len(header)) + header)
    for array in arrays:
        stream.write(array.ravel(_order(array)).view(np.uint8).data)
    stream.flush()


def read(stream: IO[bytes]) -> Any:
    """The next message. Raises `EOFError` once the other end is gone."""
    (length,) = _HEADER_LENGTH.unpack(_read_bytes(stream, _HEADER_LENGTH.size).data)
    content, layouts = json.loads(_read_bytes(stream, length).tobytes())
    arrays = [
        _read_bytes(stream, int(np.prod(shape)) * np.dtype(dtype).itemsize)
        .view(dtype)
        .reshape(shape, order=order)
        for dtype, shape, order in layouts
    ]
    return _decode(content, arrays)


def _read_bytes(stream: Any, count: int) -> np.ndarray:
    buffer = np.empty(count, np.uint8)
    if stream.readinto(buffer.data) != count:
        raise EOFError
    return buffer


def _order(array: np.ndarray) -> Any:
    return "F" if array.flags.f_contiguous else "C"


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return {"path": os.fspath(value)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"items": [_encode(list(item), arrays) for item in value.items()]}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"class": f"{type(value).__module__}:{type(value).__name__}", **_encode(fields, arrays)}
    raise TypeError(f"a {type(value).__name__} cannot be sent to or from the worker")


def _decode(value: Any, arrays: list[np.ndarray]) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"path": path}:
            return Path(path)
        case {"array": index}:
            return arrays[index]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"class": name, "items": items}:
            return pkgutil.resolve_name(name)(**dict(_decode(items, arrays)))
        case {"items": items}:
            return dict(_decode(items, arrays))
    return value
