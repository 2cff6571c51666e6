import shutil

import numpy as np
import pytest
from classify.cohorts import tumor_study


@pytest.fixture(scope="session")
def small_cases(tmp_path_factory, save_case):
    """Six synthetic studies of one small image and its mask, and ages for all but the last."""
    folder = tmp_path_factory.mktemp("small") / "Jane Doe's data"
    for number in range(6):
        volumes, labels = tumor_study(True, np.random.default_rng(number), radius=6 + number % 3)
        save_case(folder / f"P{number}", {"t1ce": volumes["t1ce"]}, labels)
    (folder / "cases.csv").write_text("case,age\n" + "".join(f"P{n},{50 + n}\n" for n in range(5)))
    return folder


@pytest.fixture
def data(small_cases, tmp_path):
    return shutil.copytree(small_cases, tmp_path / small_cases.name)
