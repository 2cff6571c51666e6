"""A cohort from a folder of labelled cases."""

import zlib
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from brainrl.classify.cohort import Cohort, labelled
from brainrl.classify.measuring import Images, augmented, load_for, measure, prepared
from brainrl.classify.records import Records
from brainrl.classify.settings import ClassifierSettings, Recipe
from brainrl.classify.table import Table
from brainrl.errors import InputError
from brainrl.imaging.cases import list_cases
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import find_sequences, load_study
from brainrl.progress import Progress, track
from brainrl.radiomics.regions import extract_regions, naming

LABELS_FILE = "cases.csv"
Outliner = Callable[[Path], Volume]
"""Gives the labels of a case from its folder."""


def folder_table(data: Path) -> Table:
    folders = [case.folder for case in list_cases(data)]
    columns = {"case": [folder.resolve().name for folder in folders], "folder": list(map(str, folders))}
    return Table(str(data), columns, list(range(1, len(folders) + 1)))


def labels_beside(data: Path) -> Path | None:
    """`cases.csv` in the folder or, as for a `train` and a `test` folder, in its parent."""
    return next(filter(Path.is_file, (data / LABELS_FILE, data.resolve().parent / LABELS_FILE)), None)


def training_cohort(
    task: str,
    records: Records,
    recipe: Recipe,
    settings: ClassifierSettings,
    outline: Outliner,
    progress: Progress,
) -> Cohort:
    """Every feature of every sequence and region. Altered copies are measured when a fold asks for them."""
    records, outcomes, warnings = labelled(task, records, fewest_per_class=2)
    folders = [Path(folder) for folder in records.table.columns["folder"]]
    sequences = _shared_sequences(folders, settings)
    pairs = [(sequence, region) for sequence in sequences for region in settings.regions]

    @lru_cache(maxsize=1)
    def load(row: int) -> tuple[Images, Volume]:
        study = load_study(
            {name: path for name, path in find_sequences(folders[row]).items() if name in sequences}
        )
        return prepared(study, outline(folders[row]), sequences, recipe)

    @cache
    def augment(row: int, copy: int) -> dict[str, float]:
        rng = np.random.default_rng([zlib.crc32(folders[row].name.encode()), copy])
        with naming(folders[row]):
            return extract_regions(
                *(augmented(*load(row), rng) if copy else load(row)), pairs, recipe.parameters
            )

    rows = [augment(row, 0) for row in track(range(len(folders)), "radiomics", progress)]
    return Cohort(
        task, records.cases, _columns(rows), records.ages(), outcomes, recipe, augment, warnings=warnings
    )


def held_out_cohort(
    task: str, records: Records, columns: list[str], recipe: Recipe, outline: Outliner, progress: Progress
) -> Cohort:
    """The columns of a trained model, for the cases whose class is known."""
    records, outcomes, warnings = labelled(task, records, fewest_per_class=1)
    rows = []
    for folder in map(Path, track(records.table.columns["folder"], "radiomics", progress)):
        with naming(folder):
            study, own_recipe = load_for(folder, columns, recipe, whole=False)
            rows.append(measure(study, outline(folder), columns, own_recipe))
    return Cohort(task, records.cases, _columns(rows), records.ages(), outcomes, recipe, warnings=warnings)


def _columns(rows: list[dict[str, float]]) -> dict[str, np.ndarray]:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _shared_sequences(folders: list[Path], settings: ClassifierSettings) -> list[str]:
    present = {folder: set(find_sequences(folder)) for folder in folders}
    shared = [name for name in SEQUENCES if all(name in roles for roles in present.values())]
    for name in (name for name in settings.sequences if name not in shared):
        raise InputError(f"{next(one for one in folders if name not in present[one])}: has no {name} image")
    if not shared:
        raise InputError(f"{folders[0].parent}: no sequence is present in every case")
    return list(settings.sequences) or shared
