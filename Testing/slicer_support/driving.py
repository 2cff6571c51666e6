"""Uses a panel as a person does: with the mouse and the keyboard, and by waiting."""

import time

import slicer
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtTest import QTest

from brainrl.scene.nodes import nodes_of_class
from slicer_support.widgets import ctkCollapsibleButton


def settle(condition=lambda: True):
    """Run the event loop until `condition` holds."""
    deadline = time.monotonic() + 120
    while True:
        slicer.app.processEvents()
        if condition():
            return slicer.app.processEvents()
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def finish(panel):
    """Wait for every job but training. Only the modules' own timer polls the workers."""
    workers = panel.logic.workers
    settle(lambda: not (workers.review.jobs or workers.setup.jobs))


def reveal(widget):
    """Open the tab and the folded section that hold the widget."""
    settle()
    for tabs in widget.native.window().findChildren(QtWidgets.QTabWidget):
        for index in range(tabs.count()):
            if tabs.widget(index).isAncestorOf(widget.native):
                tabs.setCurrentIndex(index)
    for fold in widget.native.window().findChildren(ctkCollapsibleButton):
        if fold.isAncestorOf(widget.native):
            fold.collapsed = False
    settle()
    assert widget.visible and widget.enabled, f"{widget.name} cannot be used now"
    return widget.native


def click(button):
    native = reveal(button)
    QTest.mouseClick(native, QtCore.Qt.LeftButton, pos=QtCore.QPoint(8, native.height() // 2))
    settle()


def press(button, key):
    """Press a key in the window, and wait until that has clicked `button`."""
    clicks, native = [], reveal(button)
    native.clicked.connect(lambda: clicks.append(key))
    native.window().activateWindow()
    settle(native.window().isActiveWindow)
    QTest.keySequence(native.window(), QtGui.QKeySequence(key))
    settle(lambda: clicks)


def click_row(table, row):
    native = reveal(table)
    native.scrollToItem(native.item(row, 0))
    position = native.visualItemRect(native.item(row, 0)).center()
    QTest.mouseClick(native.viewport(), QtCore.Qt.LeftButton, pos=position)
    settle()


def choose(combo, index):
    reveal(combo).setCurrentIndex(index)
    combo.native.activated.emit(index)
    settle()


def pick(selector, node):
    reveal(selector).pick(node)
    settle()


def rows(table):
    settle()
    return [[table.item(row, n).text() for n in range(table.columnCount)] for row in range(table.rowCount)]


def items(combo):
    settle()
    return [combo.itemText(index) for index in range(combo.count)]


def message(section):
    settle()
    return section.status.ui.messageLabel.text


def crosshair_ras_mm():
    """Where the three slice views meet."""
    views = {node.GetLayoutName(): node for node in nodes_of_class(slicer.mrmlScene, "vtkMRMLSliceNode")}
    return [
        views[name].GetSliceToRAS().GetElement(axis, 3)
        for axis, name in enumerate(("Yellow", "Green", "Red"))
    ]


def overlay():
    layers = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    return slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID() or "")


def drawn_range(chart):
    """The plot view's [x or y, low or high]. Left to itself, it stays at the range of the first data."""
    assert not (chart.GetXAxisRangeAuto() or chart.GetYAxisRangeAuto()), "the axes would freeze"
    return chart.GetXAxisRange(), chart.GetYAxisRange()


def shown_chart():
    return slicer.mrmlScene.GetNodeByID(
        slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID()
    )
