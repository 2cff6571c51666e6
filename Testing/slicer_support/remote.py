"""Runs inside the Slicer application, and answers the questions of `desktop.Slicer`.

Everything defined here is at hand in the code that is sent.
"""

import os
import traceback
from multiprocessing.connection import Client

import numpy as np
import qt
import slicer

from brainrl.scene.runs import RunNodes

scene = slicer.mrmlScene


def localizer():
    return slicer.util.getModuleWidget("BrainRLLocalizer")


def classifier():
    return slicer.util.getModuleWidget("BrainRLClassifier")


def nodes(kind):
    return slicer.util.getNodesByClass(f"vtkMRML{kind}Node")


def child(parent, name):
    return slicer.util.findChild(parent, name)


def dialog():
    return slicer.app.activeModalWidget()


def button_of(parent, text):
    buttons = parent.findChildren("QPushButton")
    return next(one for one in buttons if one.visible and one.text.replace("&", "") == text)


def on_screen(widget, point=None):
    position = widget.mapToGlobal(point or qt.QPoint(min(widget.width // 2, 40), widget.height // 2))
    return position.x(), position.y()


def ancestors(widget):
    while widget := widget.parent():
        yield widget


def covers(widget):
    """Where to click, outermost first, to bring `widget` into view: tabs and folded sections."""
    found, inner = [], [widget]
    for outer in ancestors(widget):
        if outer.inherits("QTabWidget") and outer.currentWidget() not in inner:
            index = next(n for n in range(outer.count) if outer.widget(n) in inner)
            found.append(on_screen(outer.tabBar(), outer.tabBar().tabRect(index).center()))
        elif outer.inherits("ctkCollapsibleButton") and outer.collapsed:
            found.append(on_screen(outer, qt.QPoint(60, 8)))
        inner.append(outer)
    return found[::-1]


def scroll_to(widget):
    for outer in ancestors(widget):
        if outer.inherits("QScrollArea"):
            outer.ensureWidgetVisible(widget)


def is_whole(widget):
    """Whether all of it is on the screen, with no scrolling."""
    shown = widget.visibleRegion().boundingRect()
    return widget.visible and (shown.width(), shown.height()) == (widget.width, widget.height)


def slice_view(name):
    return slicer.app.layoutManager().sliceWidget(name).sliceView()


def view_3d():
    return slicer.app.layoutManager().threeDWidget(0).threeDView()


def in_slice(name, point_ras_mm):
    view = slice_view(name)
    x, y, _ = view.convertRASToXYZ(list(point_ras_mm))
    return on_screen(view, qt.QPoint(round(x), round(view.height - y)))


def rectangle(widget):
    left, top = on_screen(widget, qt.QPoint(1, 1))
    return left, top, left + widget.width - 2, top + widget.height - 2


def rows(table):
    return [[table.item(row, n).text() for n in range(table.columnCount)] for row in range(table.rowCount)]


def listed(selector):
    return [selector.nodeFromIndex(n).GetName() for n in range(selector.nodeCount())]


def reviews():
    """Each run's findings, with their decision, size and color."""
    return {
        run.folder.name: [
            (
                one.status,
                one.box.size_mm.round(1).tolist(),
                np.round(one.roi.GetDisplayNode().GetSelectedColor(), 2).tolist(),
            )
            for one in run.findings
        ]
        for run in RunNodes.all(scene)
    }


def cut_labels(parent):
    """The texts that do not fit their widgets."""
    widgets = [
        one for kind in ("QLabel", "QAbstractButton") for one in parent.findChildren(kind) if one.visible
    ]
    return [
        one.text
        for one in widgets
        if (
            one.heightForWidth(one.width) > one.height
            if one.hasHeightForWidth()
            else one.sizeHint.width() > one.width
        )
    ]


def plot_shows_all():
    """Whether every point of the chart in the plot view lies within its axes."""
    chart = slicer.app.layoutManager().plotWidget(0).plotView().chart()
    bounds = [0.0] * 4
    for number in range(chart.GetNumberOfPlots()):
        chart.GetPlot(number).GetUnscaledInputBounds(bounds)
        for axis, (low, high) in ((chart.GetAxis(1), bounds[:2]), (chart.GetAxis(0), bounds[2:])):
            if low < axis.GetUnscaledMinimum() or high > axis.GetUnscaledMaximum():
                return False
    return chart.GetNumberOfPlots() > 0


def is_idle():
    workers = localizer().logic.workers
    return not (workers.review.jobs or workers.setup.jobs)


def _answer():
    if _connection.poll():
        mode, code = _connection.recv()
        try:
            _connection.send((True, eval(compile(code, "<test>", mode), globals())))
        except Exception:
            _connection.send((False, traceback.format_exc()))


_connection = Client(os.environ["BRAINRL_TEST_SOCKET"])
_timer = qt.QTimer()
_timer.connect("timeout()", _answer)
_timer.start(10)
