"""Tables as people save them: reading their files, columns and numbers, and writing them safely."""

import os
from collections.abc import Mapping
from typing import Any

TableSource = str | os.PathLike[str] | Mapping[str, Any]
"""A CSV or Excel file, or a list or array of cells for each column name. A DataFrame also works."""
