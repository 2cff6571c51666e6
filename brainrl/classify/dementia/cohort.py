"""The people that a dementia model learns from or is tested on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainrl.bilateral.cases import read_reference
from brainrl.bilateral.model import load_bilateral
from brainrl.classify.cohort import listed
from brainrl.classify.dementia.labels import diagnoses
from brainrl.classify.dementia.networks import Inputs
from brainrl.classify.dementia.results import CLASSES
from brainrl.classify.dementia.samples import Sample, read_sample
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.image_cohort import cases_of
from brainrl.classify.records import Records
from brainrl.errors import InputError
from brainrl.imaging.cases import Case, with_patients
from brainrl.imaging.geometry import Volume
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.privacy import hiding_patient
from brainrl.localize.studies import read_for
from brainrl.progress import Progress, track
from brainrl.targets.hippocampus import HIPPOCAMPUS


@dataclass(frozen=True, eq=False)
class DementiaCohort:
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


def load_cohort(
    records: Records,
    settings: DementiaSettings,
    hippocampus_model: Path | str | None,
    device: str,
    progress: Progress,
    with_references: bool = False,
) -> DementiaCohort:
    classes, needs_age = diagnoses(records), settings.needs_age
    if needs_age:
        records.need("age")
    cases, ages = with_patients(cases_of(records), records.tables[0]), records.ages()
    finder = load_bilateral(HIPPOCAMPUS, hippocampus_model, settings.is_2d, device)[0]
    causes = {
        "no diagnosis": classes < 0,
        f"no age, or under {settings.min_age:g}": (classes >= 0) & needs_age & ~(ages >= settings.min_age),
    }
    warnings = [f"{rows.sum()} cases left out: {cause}" for cause, rows in causes.items() if rows.any()]
    parts, by_reference, sizes, kept = [], [], [], []
    failures: dict[str, list[str]] = {}
    labelled = np.flatnonzero(~np.any(list(causes.values()), axis=0)).tolist()
    for row in track(labelled, "Reading cases", progress):
        with hiding_patient(cases[row]):
            loaded, study = read_for(HIPPOCAMPUS, cases[row].study)
        try:
            sample = read_sample(study, loaded.reference, finder, "the image")
        except InputError as error:
            failures.setdefault(error.cause, []).append(cases[row].name)
            continue
        kept.append(row)
        sizes.append(sample.outline.sum())
        parts.append(Inputs.of([sample], [ages[row]], settings))
        try:
            if with_references and (reference := _by_reference(cases[row], study, sample)):
                by_reference.append(Inputs.of([reference], [ages[row]], settings))
        except InputError as error:  # Masks are optional here, and may outline something else.
            warnings.append(f"reference crops are not compared: {error.cause}")
            with_references = False
    warnings += [f"{listed(names)} left out, {cause}" for cause, names in failures.items()]
    for index, name in enumerate(CLASSES):
        if not (classes[kept] == index).any():
            raise InputError(f"no usable case is labelled {name}. {'. '.join(warnings)}")
    return DementiaCohort(
        np.array([cases[row].patient for row in kept]),
        classes[kept],
        Inputs.joined(parts),
        Inputs.joined(by_reference) if len(by_reference) == len(parts) else None,
        np.array(sizes),
        warnings,
    )


def _by_reference(case: Case, study: PreparedStudy, sample: Sample) -> Sample | None:
    if not case.references():
        return None
    return sample.with_reference(Volume(read_reference(HIPPOCAMPUS, case, study)[1], study.grid.affine))
