"""Table nodes and the charts that plot them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from brainrl.scene.nodes import Folder, Node

Columns = Mapping[str, Sequence[Any] | np.ndarray]

# Okabe and Ito's colors, which stay distinct to color-blind readers.
_COLORS = [
    (0.84, 0.37, 0.0), (0.0, 0.62, 0.45), (0.0, 0.45, 0.7), (0.8, 0.47, 0.65), (0.9, 0.62, 0.0),
    (0.34, 0.71, 0.91), (0.0, 0.0, 0.0),
]  # fmt: skip
MOST_LINES = len(_COLORS)


def write_table(node: Node, columns: Columns) -> Node:
    """Replace the content. A column with any text is text; in the others, None is not-a-number."""
    modifying = node.StartModify()
    node.RemoveAllColumns()
    for name, values in columns.items():
        column = _column(values)
        column.SetName(name)
        node.AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    node.EndModify(modifying)
    return node


def as_columns(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in names}


def _column(values: Sequence[Any] | np.ndarray) -> vtk.vtkAbstractArray:
    if not any(isinstance(value, str) for value in values):
        return numpy_to_vtk(np.array(values, float), deep=True)
    column = vtk.vtkStringArray()
    for value in values:
        column.InsertNextValue("" if value is None else str(value))
    return column


def read_table(node: Node) -> dict[str, list[Any]]:
    table = node.GetTable()
    columns = (table.GetColumn(n) for n in range(table.GetNumberOfColumns()))
    return {one.GetName(): [one.GetValue(row) for row in range(table.GetNumberOfRows())] for one in columns}


def add_chart(folder: Folder, name: str, title: str, y_title: str = "") -> Node:
    """For lines over steps."""
    chart = folder.add("vtkMRMLPlotChartNode", name)
    chart.SetTitle(title)
    chart.SetXAxisTitle("step")
    chart.SetYAxisTitle(y_title)
    for part, size in (("Title", 16), ("Legend", 13), ("AxisTitle", 13)):
        getattr(chart, f"Set{part}FontSize")(size)
    return chart


def add_line(chart: Node, table: Node, column: str) -> Node:
    series = Folder.holding(chart).add("vtkMRMLPlotSeriesNode", column)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName("step")
    series.SetYColumnName(column)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerSize(5)  # A search of one step has no line.
    series.SetColor(*_COLORS[chart.GetNumberOfPlotSeriesNodes() % len(_COLORS)])
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series


def fit_axes(chart: Node) -> Node:
    """Slicer's automatic range stays at the first data that the view drew."""
    lines = [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]
    steps, values = [], []
    for line in (one for one in lines if one and one.GetTableNode()):
        columns = read_table(line.GetTableNode())
        # VTK logs an error each time that it draws a line through one point.
        line.SetLineStyle(
            line.LineStyleSolid if line.GetTableNode().GetNumberOfRows() > 1 else line.LineStyleNone
        )
        steps += columns.get(line.GetXColumnName(), [])
        values += columns.get(line.GetYColumnName(), [])
    modifying = chart.StartModify()
    chart.SetXAxisRangeAuto(False)
    chart.SetYAxisRangeAuto(False)
    # The legend is in the top right corner, and gets room there.
    chart.SetXAxisRange(*_padded(steps, 0.02, 0.35 if chart.GetLegendVisibility() else 0.02))
    chart.SetYAxisRange(*_padded(values, 0.05, 0.05))
    chart.EndModify(modifying)
    return chart


def _padded(values: Sequence[float], below: float, above: float) -> tuple[float, float]:
    finite = [value for value in values if np.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    return (low - below * (high - low), high + above * (high - low)) if high > low else (low - 1, high + 1)
