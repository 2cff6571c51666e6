"""CPU seconds of feature selection beside mealpy's, and of training an agent.

python Testing/benchmarks/classifier_speed.py TABLES selection|training

TABLES holds the UCSF tables. mealpy pins an old NumPy: install it apart, without its dependencies.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.svm import LinearSVC

from brainrl.classify.cohort import Cohort
from brainrl.classify.cross_validation import patient_folds
from brainrl.classify.estimator import DQNClassifier
from brainrl.classify.labelled_data import read_records, training_cohort
from brainrl.classify.model import NormalScores
from brainrl.classify.results import Columns
from brainrl.classify.settings import ClassifierSettings
from brainrl.evaluate.intervals import proportion
from brainrl.jobs.classifying import case_outliner
from brainrl.papers.feature_selection import SelectionSettings, select_features
from brainrl.presets import load_preset
from brainrl.progress import silent

SEARCH = SelectionSettings(optimizers=("hho", "mgto", "zoa"), runs=1)
PATIENTS = 476


def ucsf(tables: Path) -> Cohort:
    table, labels = (tables / f"ucsf_pdgm_{name}.csv" for name in ("t1ce_pyradiomics", "metadata"))
    records = read_records("grade", table, labels, Columns(grade="WHO CNS Grade"), ())
    return training_cohort("grade", records, ClassifierSettings(), case_outliner(False, silent), silent)


def hits(features: np.ndarray, classes: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    svm = LinearSVC(C=SEARCH.svm_c).fit(features[~unseen], classes[~unseen])
    return svm.predict(features[unseen]) == classes[unseen]


def with_brainrl(features: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    folds = patient_folds(classes, np.arange(len(classes)), SEARCH.folds, 0)
    selection = select_features(features, classes, np.ones(len(classes)), folds, SEARCH)
    return list(selection.by_optimizer.values())


def with_mealpy(features: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """The same search space, folds and SVM."""
    from mealpy import AGTO, HHO, ZOA, FloatVar

    folds = patient_folds(classes, np.arange(len(classes)), SEARCH.folds, 0)

    def error(point: np.ndarray) -> float:
        if not (point > 0).any():
            return 1.0
        return (
            1 - np.concatenate([hits(features[:, point > 0], classes, folds == n) for n in set(folds)]).mean()
        )

    bounds = FloatVar(lb=[-1.0] * features.shape[1], ub=[1.0] * features.shape[1])
    problem = {"obj_func": error, "bounds": bounds, "minmax": "min", "log_to": None}
    searches = (kind(SEARCH.rounds, SEARCH.members) for kind in (HHO.OriginalHHO, AGTO.MGTO, ZOA.OriginalZOA))
    return [search.solve(problem, seed=0).solution > 0 for search in searches]


def selection(samples: Cohort) -> None:
    classes = samples.classes
    unseen = patient_folds(classes, samples.patients, 3, 0) == 0
    features = NormalScores.fit(samples.features[~unseen]).transform(samples.features)
    contenders: dict[str, Callable[..., list[np.ndarray]]] = {"BrainRL": with_brainrl, "mealpy": with_mealpy}
    for name, select in contenders.items():
        start = time.process_time()
        subsets = select(features[~unseen], classes[~unseen])
        print(f"{name}: {time.process_time() - start:.1f} s")
        for label, subset in zip((*SEARCH.optimizers, "vote"), (*subsets, sum(subsets) >= 2), strict=True):
            accuracy = proportion(hits(features[:, subset], classes, unseen))
            print(f"  {label}: {subset.sum()} features, held-out accuracy {accuracy}")


def training(samples: Cohort) -> None:
    """An agent trains on four fifths of its rows, so patients are drawn again until that is 476."""
    rows = np.random.default_rng(0).integers(len(samples.classes), size=PATIENTS * 5 // 4)
    features = NormalScores.fit(samples.features).transform(samples.features)[rows]
    DQNClassifier(passes=1, members=1).fit(features, samples.classes[rows])  # Finishes the imports.
    for preset in ("default", "gliosurvqnet"):
        agent = DQNClassifier(**dict(load_preset("grade", preset, ClassifierSettings).agent))
        start = time.process_time()
        agent.fit(features, samples.classes[rows])
        updates = agent.curve_[-1]["step"]
        print(f"{preset}: {time.process_time() - start:.1f} s for {agent.members} x {updates} updates")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("what", choices=["selection", "training"])
    arguments = parser.parse_args()
    {"selection": selection, "training": training}[arguments.what](ucsf(arguments.tables))
