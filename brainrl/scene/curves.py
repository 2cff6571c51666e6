"""Learning curves that grow while a model trains."""

from brainrl.progress import Update
from brainrl.scene import tables
from brainrl.scene.nodes import Folder, Node, Scene, in_scene

Curve = tuple[str, str]
"""A stage of the training, and one of its metrics."""


class LearningCurves:
    """One table per stage, and one chart. The points are kept here too: training outlives a closed scene."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.chosen: Curve | None = None
        self._points: dict[str, list[dict[str, float]]] = {}
        self._tables: dict[str, Node] = {}
        self._chart: Node | None = None

    @property
    def curves(self) -> list[Curve]:
        return [(stage, metric) for stage in self._points for metric in self._metrics(stage)]

    @property
    def shown(self) -> Curve | None:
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
            table = self._table_in_scene(stage) or self._write(stage)
            series = chart.GetNthPlotSeriesNode(0) or tables.add_line(chart, table, metric)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetYColumnName(metric)
            series.SetName(metric)
            chart.SetTitle(stage)
            chart.SetYAxisTitle(metric)
        return tables.fit_axes(chart)

    def _metrics(self, stage: str) -> list[str]:
        return list(dict.fromkeys(name for point in self._points[stage] for name in point if name != "step"))

    def _chart_in_scene(self) -> Node:
        if self._chart is None or not in_scene(self._chart):
            folder = Folder.top(self.scene).add_result_folder("BrainRL training")
            self._chart = tables.add_chart(folder, f"{folder.name} curve", "Learning curve")
            self._chart.SetLegendVisibility(False)
        return self._chart

    def _table_in_scene(self, stage: str) -> Node | None:
        return self._tables[stage] if stage in self._tables and in_scene(self._tables[stage]) else None

    def _write(self, stage: str) -> Node:
        if not self._table_in_scene(stage):
            folder = Folder.holding(self._chart_in_scene())
            self._tables[stage] = folder.add("vtkMRMLTableNode", f"{folder.name} {stage}")
        columns = tables.as_columns(self._points[stage], ["step", *self._metrics(stage)])
        return tables.write_table(self._tables[stage], columns)
