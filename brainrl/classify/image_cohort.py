"""Labelled cases, in folders or in a table of images, and the columns that are measured on them."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from brainrl.classify.cohort import Augmenter, labelled
from brainrl.classify.measuring import (
    Images,
    StudyMeasurer,
    augmented,
    images_of,
    load_only,
    origin_of,
    prepared,
)
from brainrl.classify.records import Records
from brainrl.classify.results import Columns
from brainrl.classify.settings import ClassifierSettings, Recipe
from brainrl.classify.tumor_check import doubt_about
from brainrl.errors import InputError
from brainrl.imaging.cases import Case, cases_in_table, list_cases, with_patients
from brainrl.imaging.finding.case_tables import is_table_file, row_names
from brainrl.imaging.preparing.motion import registered_to_mask
from brainrl.imaging.privacy import hiding_patient
from brainrl.imaging.reference import Reference, regions_text
from brainrl.imaging.sequences import SEQUENCES
from brainrl.measure.radiomics.regions import extract_regions, naming
from brainrl.progress import Progress, track
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.table import Table

LABELS_FILE = "cases.csv"
_ENTRY = "\0case"  # No heading can be this.
Outliner = Callable[[Case], Reference]
"""Gives the labels of a case."""


def case_records(
    data: Path, labels: TableSource | None, columns: Columns | None, only: Sequence[str] = ()
) -> Records:
    """A row for each case of a folder or of a table. A folder's labels are by default those beside it."""
    labels = labels_beside(data) if labels is None and data.is_dir() else labels
    return Records.of(folder_table(data), labels, columns, only)


def folder_table(data: Path) -> Table:
    """A row for each case in `data`. If that is a table, its other columns stay, and may be labels."""
    if is_table_file(data):
        cases = cases_in_table(table := Table.load(data))
        names = {case.name for case in cases}
        table = table.take([name in names for name in row_names(table)])
    else:
        cases = list_cases(data)
        table = Table(str(data), {}, list(range(1, len(cases) + 1)))
    return replace(table, columns={**table.columns, "case": [case.name for case in cases], _ENTRY: cases})


def cases_of(records: Records) -> list[Case]:
    """The cases of the rows that are left of a `folder_table`. A table of features has none."""
    return records.table.columns.get(_ENTRY, [])


def patients_of(records: Records) -> list[str]:
    cases = cases_of(records)
    return [case.patient for case in with_patients(cases, records.tables[0])] if cases else records.cases


def labels_beside(data: Path) -> Path | None:
    """`cases.csv` in the folder or, as for `train` and `test` folders, in its parent. A table is its own."""
    if is_table_file(data):
        return data
    return next(filter(Path.is_file, (data / LABELS_FILE, data.resolve().parent / LABELS_FILE)), None)


def training_columns(
    task: str,
    records: Records,
    recipe: Recipe,
    settings: ClassifierSettings,
    outline: Outliner,
    progress: Progress,
) -> tuple[Records, dict[str, np.ndarray], Augmenter]:
    """Every feature of every sequence and region. Altered copies are measured when a fold asks for them."""
    sequences = _shared_sequences(cases_of(records), settings, records.table.name)
    masks = _masks(records, outline, progress)
    # A gap where a mask cannot tell would pass for a tumor without that part, and teach the mask's style.
    regions = [one for one in settings.regions if sum(one in mask.regions for mask in masks) > len(masks) / 2]
    regions = regions or list(settings.regions)
    if unknown := set(settings.regions) - set(regions):
        text = f"most masks do not outline {regions_text(unknown)}, so no features are measured there"
        records.warnings.append(text)
    records, masks = _knowing(regions, records, masks)
    cases = cases_of(labelled(task, records, fewest_per_class=2))
    pairs = [(sequence, region) for sequence in sequences for region in regions]

    @lru_cache(maxsize=1)
    def load(row: int) -> tuple[Images, Reference]:
        study = load_only(images_of(cases[row].study, sequences), sequences)
        return prepared(registered_to_mask(study, masks[row]), masks[row], sequences, recipe)

    @cache
    def augment(row: int, copy: int) -> dict[str, float]:
        rng = np.random.default_rng([zlib.crc32(cases[row].name.encode()), copy])
        with naming(cases[row]), hiding_patient(cases[row]):
            images, labels = augmented(*load(row), rng) if copy else load(row)
            return extract_regions(images, labels, pairs, recipe.parameters)

    rows = [augment(row, 0) for row in track(range(len(cases)), "radiomics", progress)]
    return records, _columns(rows), augment


def model_columns(
    task: str, records: Records, columns: list[str], recipe: Recipe, outline: Outliner, progress: Progress
) -> tuple[Records, dict[str, np.ndarray], list[str | None]]:
    """The columns of a trained model, and why each row's mask may be no tumor."""
    regions = {origin_of(column, recipe)[1] for column in columns}
    records, masks = _knowing(regions, records, _masks(records, outline, progress))
    cases, rows, doubts = cases_of(labelled(task, records, fewest_per_class=1)), [], []
    for case, labels in zip(track(cases, "radiomics", progress), masks, strict=True):
        with naming(case), hiding_patient(case):
            measurer = StudyMeasurer(case.study, columns, recipe, whole=False)
            rows.append(measurer.measure(labels)[0])
            doubts.append(doubt_about(labels, case.study, measurer.study, "auto"))
    return records, _columns(rows), doubts


def _masks(records: Records, outline: Outliner, progress: Progress) -> list[Reference]:
    masks = []
    for case in track(cases_of(records), "masks", progress):
        with naming(case), hiding_patient(case):
            masks.append(outline(case))
    return masks


def _knowing(
    regions: Collection[str], records: Records, masks: list[Reference]
) -> tuple[Records, list[Reference]]:
    """The rows whose masks know these regions."""
    kept = np.array([set(regions) <= set(mask.regions) for mask in masks])
    if not kept.any():
        raise InputError(
            f"no mask outlines {regions_text(regions)}; one without edema is a "
            "core alone, and so is BrainRL's own without t2 or flair",
            about=records.table.name,
        )
    records.warn_of(~kept, f"masks do not outline {regions_text(regions)}, and their cases are left out")
    return records.take(kept), list(compress(masks, kept))


def _columns(rows: list[dict[str, float]]) -> dict[str, np.ndarray]:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _shared_sequences(cases: list[Case], settings: ClassifierSettings, data: str) -> list[str]:
    present = {case: set(images_of(case.study, settings.sequences or SEQUENCES)) for case in cases}
    shared = [name for name in SEQUENCES if all(name in roles for roles in present.values())]
    for name in (name for name in settings.sequences if name not in shared):
        raise InputError(f"has no {name} image", about=next(one for one in cases if name not in present[one]))
    if not shared:
        raise InputError("no sequence is present in every case", about=data)
    return list(settings.sequences) or shared
