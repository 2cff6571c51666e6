"""Table nodes and the charts that plot them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from brainrl.scene.nodes import Folder, Node

Columns = Mapping[str, Sequence[Any] | np.ndarray]

# Okabe and Ito's colors, which stay distinct to color-blind readers.
_COLORS = [(0.84, 0.37, 0.0), (0.0, 0.62, 0.45), (0.0, 0.45, 0.7), (0.8, 0.47, 0.65), (0.9, 0.62, 0.0)]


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


def add_chart(folder: Folder, title: str, x_title: str, y_title: str = "") -> Node:
    chart = folder.add("vtkMRMLPlotChartNode", title)
    chart.SetTitle(title)
    chart.SetXAxisTitle(x_title)
    chart.SetYAxisTitle(y_title)
    return chart


def add_line(chart: Node, table: Node, x_column: str, y_column: str) -> Node:
    series = _add_series(chart, table, y_column)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleNone)
    series.SetXColumnName(x_column)
    return series


def add_bars(chart: Node, table: Node, label_column: str, y_column: str) -> Node:
    series = _add_series(chart, table, y_column)
    series.SetPlotType(series.PlotTypeBar)
    series.SetLabelColumnName(label_column)
    chart.SetLegendVisibility(False)
    return series


def _add_series(chart: Node, table: Node, y_column: str) -> Node:
    series = Folder.holding(chart).add("vtkMRMLPlotSeriesNode", y_column)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetYColumnName(y_column)
    series.SetColor(*_COLORS[chart.GetNumberOfPlotSeriesNodes() % len(_COLORS)])
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series
