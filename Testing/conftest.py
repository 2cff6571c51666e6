import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def _folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to run the real-data tests")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    """The unpacked image sets, beside `original/`, `reference/` and `tables/`."""
    return _folder_from("BRAINRL_DATA")
