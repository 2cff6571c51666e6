"""A table's columns as features, and what the table says of how they were measured."""

import ast
from collections.abc import Collection

import numpy as np

from brainrl.classify.cohort import listed
from brainrl.classify.measuring import origin_of
from brainrl.classify.settings import Recipe
from brainrl.errors import InputError
from brainrl.imaging.sequences import SEQUENCES, role_of
from brainrl.measure.radiomics.parameter_files import SETTINGS_COLUMN, checked_parameters
from brainrl.measure.radiomics.regions import column_prefix
from brainrl.measure.radiomics.settings import Parameters
from brainrl.messages import Message, Private
from brainrl.storage.tables.table import Table


def read_measured(table: Table, columns: Collection[str], recipe: Recipe) -> dict[str, np.ndarray]:
    """The columns that a model needs. A table may name them with or without their sequence and region."""
    shown = sequence_of(table)
    found = {}
    for column in columns:
        sequence, region, plain = origin_of(column, recipe)
        name = table.find(column_prefix(sequence, region) + plain) if sequence else None
        if name is None and (name := table.find(column)) and sequence and shown not in (None, sequence):
            raise InputError(
                f"its features are of {shown} images, and the model needs {sequence}", about=table.name
            )
        found[column] = name
    if absent := [column for column, name in found.items() if name is None]:
        raise InputError(f"no column {listed(absent)}, which the model needs", about=table.name)
    return {column: table.numbers(name) for column, name in found.items() if name}


def sequence_of(table: Table) -> str | None:
    """The sequence that every file name in pyradiomics' `Image` column stands for."""
    column = table.find("Image")
    roles = {role_of(name) for name in table.texts(column) if name} if column else set()
    return roles.pop() if len(roles) == 1 and roles <= set(SEQUENCES) else None


def parameters_of(table: Table) -> Parameters:
    """The settings that pyradiomics or `brainrl radiomics` recorded, or else the defaults."""
    recorded = set(table.texts(SETTINGS_COLUMN)) - {""} if SETTINGS_COLUMN in table.columns else set()
    source = f"{table.name}: column {SETTINGS_COLUMN}"
    try:
        # The label picked the region from the table's own masks, and says nothing about other masks.
        settings = [{**ast.literal_eval(text), "label": None} for text in recorded]
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise InputError(
            Message.of("{source} is damaged; give the settings with {--params}", source=Private(source))
        ) from error
    found = [checked_parameters({"setting": one}, source) for one in settings] or [Parameters()]
    if any(one.setting.model_dump() != found[0].setting.model_dump() for one in found):
        raise InputError(
            Message.of(
                "{source} differs between rows; measure all cases alike, or choose with {--params}",
                source=Private(source),
            )
        )
    return found[0]
