"""The people that a dementia model learns from or is tested on."""

from dataclasses import dataclass

import numpy as np

from brainrl.classify.cohort import listed
from brainrl.classify.records import Records
from brainrl.dementia.networks import Inputs
from brainrl.dementia.results import CLASSES
from brainrl.dementia.samples import Sample, read_sample
from brainrl.dementia.settings import DementiaSettings
from brainrl.errors import InputError
from brainrl.hippocampus.cases import read_reference, side_labels
from brainrl.hippocampus.images import read_t1
from brainrl.hippocampus.model import HippocampusModel
from brainrl.imaging.cases import Case
from brainrl.imaging.geometry import Volume
from brainrl.imaging.prepare import PreparedStudy
from brainrl.progress import Progress, track

_SPELLINGS = (
    {"control", "cn", "nc", "hc", "normal", "healthy", "nondemented", "non-demented", "0"},
    {"dementia", "demented", "ad", "alzheimer", "alzheimers", "alzheimer's", "1"},
)


@dataclass(frozen=True, eq=False)
class Cohort:
    """`by_reference` holds crops around the reference masks, if every case has one."""

    patients: np.ndarray
    classes: np.ndarray
    inputs: Inputs
    by_reference: Inputs | None
    sizes: np.ndarray
    warnings: list[str]

    @property
    def ages(self) -> np.ndarray:
        return self.inputs.ages.numpy()

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(set(self.patients[self.classes == index])) for index, name in enumerate(CLASSES)}


def diagnoses(records: Records) -> np.ndarray:
    """Each row's class, or -1 where the cell is empty."""
    table, name = records.need("diagnosis")
    classes = np.full(len(table), -1)
    for row, text in enumerate(table.texts(name)):
        if text and not any(text.casefold() in spellings for spellings in _SPELLINGS):
            raise table.cell_error(
                name, row, "is neither control nor dementia; correct it, or leave it empty"
            )
        classes[row] = (text.casefold() in _SPELLINGS[1]) if text else -1
    return classes


def load_cohort(
    cases: list[Case],
    classes: np.ndarray,
    ages: np.ndarray,
    settings: DementiaSettings,
    finder: HippocampusModel,
    progress: Progress,
    with_references: bool = False,
) -> Cohort:
    needs_age = settings.uses_age or settings.min_age > 0
    causes = {
        "no diagnosis": classes < 0,
        f"no age, or under {settings.min_age:g}": (classes >= 0) & needs_age & ~(ages >= settings.min_age),
    }
    warnings = [f"{rows.sum()} cases left out: {cause}" for cause, rows in causes.items() if rows.any()]
    parts, by_reference, sizes, kept, failures = [], [], [], [], {}
    for row in track(
        np.flatnonzero(~np.any(list(causes.values()), axis=0)).tolist(), "Reading cases", progress
    ):
        loaded, study = read_t1(cases[row].study)
        try:
            sample = read_sample(study, loaded.reference.grid, finder, "the image")
        except InputError as error:
            failures.setdefault(str(error), []).append(cases[row].name)
            continue
        kept.append(row)
        sizes.append(sample.outline.sum())
        parts.append(Inputs.of([sample], [ages[row]], settings))
        if with_references and (reference := _by_reference(cases[row], study, sample)):
            by_reference.append(Inputs.of([reference], [ages[row]], settings))
    warnings += [f"{listed(names)} left out, {cause}" for cause, names in failures.items()]
    for index, name in enumerate(CLASSES):
        if not (classes[kept] == index).any():
            raise InputError(f"no usable case is labelled {name}. {'. '.join(warnings)}")
    return Cohort(
        np.array([cases[row].patient for row in kept]),
        classes[kept],
        Inputs.joined(parts),
        Inputs.joined(by_reference) if len(by_reference) == len(parts) else None,
        np.array(sizes),
        warnings,
    )


def _by_reference(case: Case, study: PreparedStudy, sample: Sample) -> Sample | None:
    try:
        name = str(case.reference())
    except InputError:
        return None
    return sample.with_reference(Volume(side_labels(read_reference(case), study, name), study.grid.affine))
