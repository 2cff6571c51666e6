"""A part of a module's panel, with its own Designer file."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from brainrl.scene.nodes import Folder, Node
from brainrl.scene.segments import segment_colors
from brainrl.scene.studies import reference_volume, remembered_volumes

if TYPE_CHECKING:
    from BrainRLCommon.panel import Panel

Widget = Any

COMMON_UI = Path(__file__).parent / "UI"
# A label draws a border on one side only after `border: none`. The tints suit light and dark themes.
_MARKED = "border: none; border-left: 4px solid {}; background: {}; padding: 3px;"
ERROR_STYLE = _MARKED.format("#e03131", "rgba(224, 49, 49, 45)") + " font-weight: bold;"
WARNING_STYLE = _MARKED.format("#f08c00", "rgba(240, 140, 0, 35)")


def loadInto(layout: Any, path: Path | str) -> Any:
    """Add a Designer file's widget to `layout`, and return its children by name."""
    widget = slicer.util.loadUI(str(path))
    layout.addWidget(widget)
    widget.setMRMLScene(slicer.mrmlScene)
    return slicer.util.childWidgetVariables(widget)


class Section:
    """Handlers only call the logic, and `refresh` only reads it, so the console and the panel agree."""

    def __init__(self, panel: "Panel", slot: Widget = None, path: Path | str = "") -> None:
        """With no `slot`, its widgets are the panel's own."""
        self.panel, self.logic = panel, panel.logic
        self.ui = panel.ui if slot is None else loadInto(slot.layout(), path)
        panel.sections.append(self)

    def refresh(self) -> None:
        """Show the logic's state."""

    def release(self) -> None:
        """Stop observing nodes, until the next `refresh`."""

    def on(self, widget: Widget, signal: str, handler: Callable[..., Any]) -> None:
        widget.connect(signal, lambda *arguments: self.panel.act(lambda: handler(*arguments)))

    def onClick(self, button: Widget, handler: Callable[[], Any]) -> None:
        self.on(button, "clicked()", handler)

    def onNode(self, selector: Widget, handler: Callable[[Any], Any]) -> None:
        # Not `currentNodeChanged`: a selector also moves to a neighbor by itself when its node is deleted.
        self.on(selector, "nodeActivated(vtkMRMLNode*)", handler)
        self.panel.selectors.append(selector)

    def onRow(self, table: Widget, handler: Callable[[int], Any]) -> None:
        """For the arrow keys, and for a click, even on the row that is already current."""
        for signal in ("cellClicked(int,int)", "currentCellChanged(int,int,int,int)"):
            self.on(table, signal, lambda row, *others: handler(row) if row >= 0 else None)

    def bindNode(self, selector: Widget, role: str) -> None:
        """Keep a selector and a reference of the parameter node the same."""
        self.onNode(selector, lambda node: self.logic.choose(role, node))
        self.panel.bindings.append((selector, role))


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


def askReportFolder(panel: "Panel") -> str:
    """Empty if the user cancels."""
    return qt.QFileDialog.getExistingDirectory(panel.parent, _("Choose a folder for the report"))


def openPage(path: Path) -> Path:
    """In the user's browser."""
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
    return path


def resultTitle(node: Node) -> str:
    """A result's folder, and the image that it was made from."""
    image = reference_volume(remembered_volumes(node))
    return Folder.holding(node).name + (f" ({image.GetName()})" if image else "")


def sideText(side: str) -> str:
    return {"left": _("left"), "right": _("right"), "midline": _("midline")}.get(side) or _("unknown")
