import numpy as np
import pytest
from classify.cohorts import QUICK, graded_table, survival_table, write_case

from brainrl import jobs
from brainrl.classify import baselines


@pytest.fixture(scope="session")
def preset(tmp_path_factory):
    """Writes a preset that trains briefly. Lines given to it come first."""

    def write(*lines):
        path = tmp_path_factory.mktemp("preset") / "quick.toml"
        path.write_text("\n".join([*lines, QUICK]))
        return path

    return write


@pytest.fixture
def few_baselines(monkeypatch):
    """Forests and boosting would take most of the time of a test that is about something else."""
    classifiers = baselines._classifiers
    monkeypatch.setattr(baselines, "_classifiers", lambda seed: dict([next(iter(classifiers(seed).items()))]))


@pytest.fixture(scope="session")
def grade_model(tmp_path_factory, preset):
    folder = tmp_path_factory.mktemp("grade")
    jobs.train_classifier("grade", graded_table(), folder, preset=preset())
    return folder


@pytest.fixture(scope="session")
def survival_model(tmp_path_factory, preset):
    folder = tmp_path_factory.mktemp("survival")
    jobs.train_classifier("survival", survival_table(), folder, preset=preset("use_age = true"))
    return folder


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Twelve small studies. The four LGG have no enhancing part."""
    folder = tmp_path_factory.mktemp("cases")
    grades = {f"case{number:02}": "HGG" if number % 3 else "LGG" for number in range(12)}
    for number, (name, grade) in enumerate(grades.items()):
        write_case(folder / name, grade == "HGG", np.random.default_rng(number))
    (folder / "cases.csv").write_text(
        "case,grade,age\n" + "".join(f"{name},{grade},55\n" for name, grade in grades.items())
    )
    return folder
