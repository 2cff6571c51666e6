"""Keeps a DICOM patient's name out of errors about other files, such as a mask in a folder of that name."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from brainrl.errors import InputError
from brainrl.imaging.dicom.patients import Patient
from brainrl.imaging.finding.layouts import candidates_in
from brainrl.imaging.formats.addresses import hidden

_Arguments, _Result = ParamSpec("_Arguments"), TypeVar("_Result")


def hides_patient(job: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function that takes a `study`, an `image` or a `case`."""

    @functools.wraps(job)
    def run(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        try:
            return job(*arguments, **named)
        except InputError as error:
            given = inspect.signature(job).bind(*arguments, **named).arguments
            people = _patients(next(given[name] for name in ("study", "image", "case") if name in given))

            def hide(path: str) -> str:
                return str(hidden(Path(path), lambda name: any(one.is_named_in(name) for one in people)))

            if not people:
                raise
            raise type(error)(error.message.with_private(hide)) from None

    return run


def _patients(source: Any) -> set[Patient]:
    with suppress(InputError, OSError):
        source = getattr(source, "study", source)
        if isinstance(source, Mapping):
            return set().union(*map(_patients, source.values()))
        if isinstance(source, str | PathLike):
            return {one.series.tags.patient for one in candidates_in(Path(source)) if one.series}
    return set()
