"""Reads a `result.json` of any version back as its job's result. NumPy only, so that Slicer can import it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from brainrl import reviews
from brainrl.classify.dementia.results import TASK as DEMENTIA
from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.classify.results import CLASSES, Prediction, TablePrediction
from brainrl.errors import InputError
from brainrl.measure.results import Measurements, Radiomics
from brainrl.results import RESULT_FORMAT, Json, Localization, Result
from brainrl.segment.results import BilateralSegmentation, Segmentation
from brainrl.storage.files import RESULT_FILE
from brainrl.storage.kinds import PREDICTIONS, kind_of
from brainrl.targets import target_of_job

_TYPES: dict[str, type[Result]] = {
    **dict.fromkeys(CLASSES, Prediction),
    DEMENTIA: DementiaPrediction,
    PREDICTIONS: TablePrediction,
    Radiomics.task: Radiomics,
}


def read_result(folder: Path, **given: Any) -> Result:
    """The result in `folder`. Its images and tables are not read: those that are `given` become its fields.

    Raises:
        InputError: If there is none, or if it is damaged or needs a newer BrainRL.
    """
    content = reviews.read_result(folder)
    with reading(content, Path(folder) / RESULT_FILE):
        return result_from_json(content, **given)


def result_from_json(content: Json, **given: Any) -> Result:
    """From a `result.json`, or from what a result's `to_json` gave."""
    return result_type(kind_of(content)).from_json(content, **given)


def result_type(kind: str) -> type[Result]:
    if (target := target_of_job(kind)) is None:
        return _TYPES.get(kind, Measurements)
    if kind == target.job("localize"):
        return Localization
    return BilateralSegmentation if target.bilateral else Segmentation


@contextmanager
def reading(content: Json, path: Path) -> Iterator[None]:
    """Refuses a record of a newer format, and one that turns out not to hold what it should."""
    try:
        if content["format"] > RESULT_FORMAT:
            raise InputError(f"format {content['format']} needs a newer BrainRL", about=path)
        yield
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, FileNotFoundError) as error:
        raise InputError("damaged, or not written by BrainRL", about=path) from error
