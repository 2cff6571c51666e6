"""Keeps a DICOM patient's name out of errors about other files, such as a mask in a folder of that name."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from brainrl.errors import InputError
from brainrl.imaging.dicom.patients import Patient, hidden
from brainrl.imaging.finding.layouts import candidates_in
from brainrl.imaging.images import patients_in

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def hides_patient(job: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function that takes a `study`, an `image` or a `case`, and for a case's method."""

    @functools.wraps(job)
    def run(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        given = inspect.signature(job).bind(*arguments, **named).arguments
        with hiding_patient(
            next(given[name] for name in ("case", "study", "image", "self") if name in given)
        ):
            return job(*arguments, **named)

    return run


@contextmanager
def hiding_patient(source: object) -> Iterator[None]:
    """`source` is a study, an image or a case. Its headers are read only after an error."""
    try:
        yield
    except InputError as error:
        if not (people := patients_of(source)):
            raise
        raise type(error)(error.message.with_private(lambda path: without_names(path, people))) from None


def without_names(path: str, people: set[Patient]) -> str:
    return str(hidden(Path(path), people))


def patients_of(source: Any) -> set[Patient]:
    with suppress(InputError, OSError):
        # A case with a problem has no study, but its folder still tells whose it is.
        source = source.folder if getattr(source, "problem", "") else getattr(source, "study", source)
        if isinstance(source, Mapping):
            return set().union(*map(patients_of, source.values()))
        if isinstance(source, str | PathLike):
            return patients_in(candidates_in(Path(source)))
    return set()
