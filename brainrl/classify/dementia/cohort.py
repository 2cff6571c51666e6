"""The people that a dementia model learns from or is tested on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainrl.bilateral.cases import read_reference
from brainrl.bilateral.model import load_bilateral
from brainrl.classify.cohort import Cohort, listed
from brainrl.classify.dementia.networks import Inputs
from brainrl.classify.dementia.results import TASK
from brainrl.classify.dementia.samples import read_sample
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.image_cohort import cases_of, patients_of
from brainrl.classify.outcomes import UNKNOWN, read_outcomes
from brainrl.classify.records import Records
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.privacy import hiding_patient
from brainrl.localize.studies import read_for
from brainrl.progress import Progress, track
from brainrl.targets.hippocampus import HIPPOCAMPUS


@dataclass(frozen=True, eq=False, kw_only=True)
class DementiaCohort(Cohort):
    """The one feature is the size of the hippocampi. `rows` index the network's `inputs`.

    `by_reference` holds crops around the reference masks, if every case has one.
    """

    inputs: Inputs
    by_reference: Inputs | None


def load_cohort(
    records: Records,
    settings: DementiaSettings,
    hippocampus_model: Path | str | None,
    device: str,
    progress: Progress,
    with_references: bool = False,
) -> DementiaCohort:
    outcomes, needs_age = read_outcomes(TASK, records), settings.needs_age
    if needs_age:
        records.need("age")
    cases, patients, ages = cases_of(records), np.array(patients_of(records)), records.ages()
    known = outcomes.classes != UNKNOWN
    finder = load_bilateral(HIPPOCAMPUS, hippocampus_model, settings.is_2d, device)[0]
    causes = {
        "no diagnosis": ~known,
        f"no age, or under {settings.min_age:g}": known & needs_age & ~(ages >= settings.min_age),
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
        parts.append(Inputs.of(sample, ages[row], settings))
        try:
            if with_references and cases[row].references():
                labels = Volume(read_reference(HIPPOCAMPUS, cases[row], study)[1], study.grid.affine)
                if reference := sample.with_reference(labels):
                    by_reference.append(Inputs.of(reference, ages[row], settings))
        except InputError as error:  # Masks are optional here, and may outline something else.
            warnings.append(f"reference crops are not compared: {error.cause}")
            with_references = False
    warnings += [f"{listed(names)} left out, {cause}" for cause, names in failures.items()]
    for index, name in enumerate(outcomes.class_names):
        if index not in outcomes.classes[kept]:
            raise InputError(f"no usable case is labelled {name}. {'. '.join(warnings)}")
    return DementiaCohort.of(
        TASK,
        records.take(np.isin(np.arange(len(cases)), kept)),
        patients=patients[kept],
        ages=ages[kept].astype(np.float32),
        feature_names=["area" if settings.is_2d else "volume"],
        features=np.array(sizes)[:, None],
        warnings=warnings,
        inputs=Inputs.joined(parts),
        by_reference=Inputs.joined(by_reference) if len(by_reference) == len(parts) else None,
    )
