"""Table nodes, the charts that plot them, and learning curves that grow while a model trains."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from brainrl.progress import Update
from brainrl.scene.nodes import TABLE, Folder, Node, Scene, in_scene

TableColumns = Mapping[str, Sequence[Any] | np.ndarray]

# Okabe and Ito's colors, which stay distinct to color-blind readers.
_COLORS = [
    (0.84, 0.37, 0.0), (0.0, 0.62, 0.45), (0.0, 0.45, 0.7), (0.8, 0.47, 0.65), (0.9, 0.62, 0.0),
    (0.34, 0.71, 0.91), (0.0, 0.0, 0.0),
]  # fmt: skip
MOST_LINES = len(_COLORS)


def write_table(node: Node, columns: TableColumns) -> Node:
    """Replace the content. A column with any text is text; in the others, None is not-a-number."""
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for name, values in columns.items():
            column = _column(values)
            column.SetName(name)
            node.AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
    return node


def write_points(node: Node, columns: TableColumns) -> Node:
    """For a chart. VTK logs errors for a line of one point, even an unseen one, unless a gap follows it."""
    padded = {name: [*values, None] if len(values) == 1 else values for name, values in columns.items()}
    return write_table(node, padded)


def add_table(folder: Folder, name: str, columns: TableColumns) -> Node:
    return write_table(folder.add(TABLE, name), columns)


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


def add_chart(folder: Folder, name: str, title: str) -> Node:
    """For lines over steps."""
    chart = folder.add("vtkMRMLPlotChartNode", name)
    chart.SetTitle(title)
    chart.SetXAxisTitle("step")
    chart.SetYAxisTitle("")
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
        steps += columns.get(line.GetXColumnName(), [])
        values += columns.get(line.GetYColumnName(), [])
    with slicer.util.NodeModify(chart):
        chart.SetXAxisRangeAuto(False)
        chart.SetYAxisRangeAuto(False)
        # The legend is in the top right corner, and gets room there.
        chart.SetXAxisRange(*_padded(steps, 0.02, 0.35 if chart.GetLegendVisibility() else 0.02))
        chart.SetYAxisRange(*_padded(values, 0.05, 0.05))
    return chart


def _padded(values: Sequence[float], below: float, above: float) -> tuple[float, float]:
    finite = [value for value in values if np.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    return (low - below * (high - low), high + above * (high - low)) if high > low else (low - 1, high + 1)


CurveName = tuple[str, str]
"""A stage of the training, and one of its metrics."""


class LearningCurves:
    """One table per stage, and one chart. The points are kept here too: training outlives a closed scene."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.chosen: CurveName | None = None
        self._points: dict[str, list[dict[str, float]]] = {}
        self._tables: dict[str, Node] = {}
        self._chart: Node = None

    @property
    def curves(self) -> list[CurveName]:
        return [(stage, metric) for stage in self._points for metric in self._metrics(stage)]

    @property
    def shown(self) -> CurveName | None:
        """The chosen curve, or else the first of the running stage."""
        latest = next(reversed(self._points), None)
        return self.chosen or next((curve for curve in self.curves if curve[0] == latest), None)

    def add(self, update: Update) -> None:
        if update.metrics:
            self._points.setdefault(update.stage, []).append({**update.metrics, "step": update.done})
            self._write(update.stage)
            self.draw()

    def draw(self) -> Node:
        """Bring the chart to `shown`, and return it."""
        chart = self._chart_in_scene()
        if self.shown:
            stage, metric = self.shown
            table = self._tables[stage] if in_scene(self._tables.get(stage)) else self._write(stage)
            series = chart.GetNthPlotSeriesNode(0) or add_line(chart, table, metric)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetYColumnName(metric)
            series.SetName(metric)
            chart.SetTitle(stage)
            chart.SetYAxisTitle(metric)
        return fit_axes(chart)

    def _metrics(self, stage: str) -> list[str]:
        return list(dict.fromkeys(name for point in self._points[stage] for name in point if name != "step"))

    def _chart_in_scene(self) -> Node:
        if not in_scene(self._chart):
            folder = Folder.top(self.scene).add_result_folder("BrainRL training")
            self._chart = add_chart(folder, f"{folder.name} curve", "Learning curve")
            self._chart.SetLegendVisibility(False)
        return self._chart

    def _write(self, stage: str) -> Node:
        if not in_scene(self._tables.get(stage)):
            folder = Folder.holding(self._chart_in_scene())
            self._tables[stage] = folder.add(TABLE, f"{folder.name} {stage}")
        columns = as_columns(self._points[stage], ["step", *self._metrics(stage)])
        return write_points(self._tables[stage], columns)
