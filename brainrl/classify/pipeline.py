"""Everything that is learned from patients: augmentation, scaling, selection and the agents."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from brainrl.classify.cohort import AGE, Cohort
from brainrl.classify.estimator import DQNClassifier
from brainrl.classify.leakage import patient_numbers
from brainrl.classify.measuring import origin_of
from brainrl.classify.model import AgeModel, Model
from brainrl.classify.portable import feature_matrix, measured_columns, portable_names
from brainrl.classify.scaling import NormalScores
from brainrl.classify.selection import Selection, select_features
from brainrl.classify.settings import ClassifierAgentSettings, ClassifierSettings
from brainrl.errors import InputError
from brainrl.progress import Progress, track
from brainrl.rl.training import Curve

_FEWEST_TO_SELECT_FROM = 4


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of features, each with its class and the number of its patient. `rows` index the cohort."""

    names: list[str]
    features: np.ndarray
    classes: np.ndarray
    patients: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, settings: ClassifierSettings) -> "Samples":
        names = (
            portable_names(cohort.measured, settings.portable) if settings.portable else list(cohort.measured)
        )
        for column in (column for column in measured_columns(names) if column not in cohort.measured):
            raise InputError(f"no usable column {column}, which the preset's portable features need")
        names += [AGE] * (settings.use_age and not np.isnan(cohort.ages).all())
        if not names:
            raise InputError("no column of numbers is left as a feature")
        features = feature_matrix(names, {**cohort.measured, AGE: cohort.ages})
        patients = patient_numbers(cohort.patients or cohort.cases, features)
        return cls(names, features, cohort.outcomes.classes, patients, np.arange(len(features)))

    def take(self, kept: np.ndarray) -> "Samples":
        return Samples(
            self.names, self.features[kept], self.classes[kept], self.patients[kept], self.rows[kept]
        )

    def only(self, names: list[str]) -> "Samples":
        position = {name: index for index, name in enumerate(self.names)}
        return replace(self, names=names, features=self.features[:, [position[name] for name in names]])


def with_copies(
    samples: Samples, cohort: Cohort, settings: ClassifierSettings, progress: Progress
) -> Samples:
    """Training samples, followed by altered copies of all of them or of the rarest class."""
    if settings.augment == "none" or cohort.augment is None:
        return samples
    rarest = samples.classes == np.bincount(samples.classes).argmin()
    chosen = np.flatnonzero(rarest | (settings.augment == "all"))
    copies = []
    for row in track(samples.rows[chosen].tolist(), "augmentation", progress):
        for copy in range(1, settings.augment_copies + 1):
            values = cohort.augment(row, copy) | {AGE: cohort.ages[row]}
            copies.append(
                feature_matrix(samples.names, {name: np.array([one]) for name, one in values.items()})
            )
    grown = samples.take(np.append(np.arange(len(rarest)), np.repeat(chosen, settings.augment_copies)))
    return replace(grown, features=np.vstack([samples.features, *copies]))


def select(
    samples: Samples, cohort: Cohort, settings: ClassifierSettings, seed: int, progress: Progress
) -> tuple[list[str], dict[str, Selection]]:
    """The names of the features to keep, and how each sequence's were chosen. The age always stays."""
    groups: dict[str, list[str]] = {}
    for name in samples.names if settings.selection.optimizers else ():
        groups.setdefault(AGE if name == AGE else origin_of(name, cohort.recipe)[0] or "table", []).append(
            name
        )
    dropped, selections = set(), {}
    for group, names in groups.items():
        if len(names) >= _FEWEST_TO_SELECT_FROM:
            features = samples.only(names).features
            scores = NormalScores.fit(features).transform(features)[:, : len(names)]
            selections[group] = select_features(
                scores, samples.classes, samples.patients, settings.selection,
                balanced=settings.agent.balanced, seed=seed, progress=progress,
            )  # fmt: skip
            dropped |= {name for name, kept in zip(names, selections[group].kept, strict=True) if not kept}
    return [name for name in samples.names if name not in dropped], selections


def fit_model(
    samples: Samples, agent: ClassifierAgentSettings, seed: int, progress: Progress
) -> tuple[Model, Curve]:
    scaling = NormalScores.fit(samples.features)
    emphasized = tuple(index for index, name in enumerate(samples.names) if name == AGE)
    estimator = DQNClassifier(**dict(agent), emphasized=emphasized, random_state=seed)
    estimator.fit(scaling.transform(samples.features), samples.classes, samples.patients, progress)
    return Model.of(
        samples.names, scaling, estimator.committee_, samples.features, samples.classes
    ), estimator.curve_


def fit_age_model(ages: np.ndarray, classes: np.ndarray, count: int, balanced: bool) -> AgeModel | None:
    """Logistic regression on age. None unless every class has someone of known age."""
    known = ~np.isnan(ages)
    if len(set(classes[known])) < count:
        return None
    median, decade = float(np.median(ages[known])), 10
    regression = LogisticRegression(class_weight="balanced" if balanced else None)
    regression.fit((ages[known, None] - median) / decade, classes[known])
    lines = np.column_stack([regression.intercept_, regression.coef_[:, 0] / decade])
    return AgeModel(median, np.vstack([np.zeros((count - len(lines), 2)), lines]))
