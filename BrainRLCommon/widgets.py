"""Filling tables, lists and labels."""

import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt

from brainrl.scene.nodes import Node
from brainrl.scene.segments import segment_colors

Widget = Any

# A label draws a border on one side only after `border: none`. The tints suit light and dark themes.
_MARKED = "border: none; border-left: 4px solid {}; background: {}; padding: 3px;"
ERROR_STYLE = _MARKED.format("#e03131", "rgba(224, 49, 49, 45)") + " font-weight: bold;"
WARNING_STYLE = _MARKED.format("#f08c00", "rgba(240, 140, 0, 35)")


def fillTable(table: Widget, rows: Sequence[Sequence[str]], current: int | None = None) -> None:
    table.setRowCount(len(rows))
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            table.setItem(row, column, qt.QTableWidgetItem(text))
    for column in range(table.columnCount - 1):  # The last one stretches.
        table.resizeColumnToContents(column)
    if current is not None:
        table.setCurrentCell(current, 0)


def fillCombo(combo: Widget, texts: Sequence[str], current: int | None = None) -> None:
    # Rebuilding would close the list under the user's pointer.
    if [combo.itemText(index) for index in range(combo.count)] != list(texts):
        combo.clear()
        combo.addItems(list(texts))
    if current is not None:
        combo.setCurrentIndex(current)


def showText(label: Widget, lines: Sequence[str]) -> None:
    label.text = "\n".join(lines)
    label.visible = bool(lines)


def showWarnings(label: Widget, warnings: Sequence[str], notes: Sequence[str] = ()) -> None:
    label.styleSheet = WARNING_STYLE if warnings else ""
    showText(label, [*notes, *warnings])


def showLegend(label: Widget, mask: Node | None) -> None:
    """The colors that the views draw a segmentation in."""
    parts = segment_colors(mask).values() if mask else ()
    entry = '<span style="white-space: pre"><font color="{}">&#9632;</font> {}</span>'
    label.text = " &nbsp; ".join(entry.format(color, html.escape(name)) for name, color in parts)
    label.visible = bool(parts)


def openPage(path: Path) -> Path:
    """In the user's browser."""
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
    return path
