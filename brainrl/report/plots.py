"""What all plots share. Only drawing one loads matplotlib."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

RED, BLUE, GREEN, GRAY = "#c0392b", "#2471a3", "#52be80", "#7f8c8d"
UNIT_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


@contextmanager
def plot(
    path: Path, count: int = 1, columns: int = 0, inches: tuple[float, float] = (4.4, 4.2), dpi: int = 100
) -> Iterator[list[Any]]:
    """Yield the axes of `count` panels, each of this size, and then save them. By default in one row."""
    from matplotlib.figure import Figure

    columns = columns or count
    rows = max(1, -(-count // columns))
    figure = Figure(figsize=(inches[0] * columns, inches[1] * rows), layout="constrained")
    shape = figure.add_gridspec(rows, columns)
    yield [figure.add_subplot(shape[number]) for number in range(count)]
    figure.savefig(path, dpi=dpi)
