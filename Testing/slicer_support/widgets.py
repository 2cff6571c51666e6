"""Thin stand-ins for the CTK and qMRML widgets in our Designer files, with only their real members."""

import xml.etree.ElementTree as ElementTree

from PySide6 import QtCore, QtUiTools, QtWidgets
from PySide6.QtCore import Property, Qt, Signal

from brainrl.scene.nodes import nodes_of_class

_COLLAPSED_HEIGHT = 24


def _stored(kind, name, default):
    def store(self, value):
        self.__dict__[f"_{name}"] = value

    return Property(kind, lambda self: self.__dict__.get(f"_{name}", default), store)


class qMRMLWidget(QtWidgets.QWidget):
    mrmlSceneChanged = Signal(object)

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


class ModuleWidget(qMRMLWidget):
    isEntered = _stored(bool, "isEntered", False)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    def _collapse(self, collapsed):
        self.setMaximumHeight(_COLLAPSED_HEIGHT if collapsed else 16777215)

    text = Property(str, QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    collapsed = Property(bool, lambda self: self.maximumHeight() == _COLLAPSED_HEIGHT, _collapse)


class _NodeFilter(QtCore.QObject):
    hiddenNodeIDs = _stored("QStringList", "hiddenNodeIDs", [])


class _Holder(QtWidgets.QWidget):
    """The real widgets hold a Qt widget, and are not one: its members are out of reach."""

    def _hold(self, inner):
        QtWidgets.QHBoxLayout(self).addWidget(inner)
        self.layout().setContentsMargins(0, 0, 0, 0)
        return inner


class ctkPathLineEdit(_Holder):
    currentPathChanged = Signal(str)
    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))
    showHistoryButton = _stored(bool, "showHistoryButton", True)

    def __init__(self, parent):
        super().__init__(parent)
        self._edit = self._hold(QtWidgets.QLineEdit(self))
        self._edit.textChanged.connect(self.currentPathChanged)


class qMRMLNodeComboBox(_Holder):
    nodeActivated = Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes", [])
    showChildNodeTypes = _stored(bool, "showChildNodeTypes", True)
    noneEnabled = _stored(bool, "noneEnabled", False)
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)

    def __init__(self, parent):
        super().__init__(parent)
        self._scene = self._current = None
        self._filter = _NodeFilter(self)
        self._combo = self._hold(QtWidgets.QComboBox(self))
        self._combo.addItem("None")
        self._combo.setSizePolicy(QtWidgets.QSizePolicy.Expanding, QtWidgets.QSizePolicy.Fixed)

    def setMRMLScene(self, scene):
        self._scene = scene

    def sortFilterProxyModel(self):
        return self._filter

    def currentNode(self):
        return self._current if self._current in self.nodes() else None

    def setCurrentNode(self, node):
        self._current = node
        self._combo.setItemText(0, node.GetName() if self.currentNode() else "None")

    def pick(self, node):
        """What the user does with the mouse. Not a member of the real widget."""
        assert node in self.nodes() or (node is None and self.noneEnabled), "not in the list"
        self.setCurrentNode(node)
        self.nodeActivated.emit(node)

    def nodes(self):
        return [
            node
            for class_name in self.nodeTypes
            for node in nodes_of_class(self._scene, class_name)
            if not (node.GetHideFromEditors() or node.GetID() in self._filter.hiddenNodeIDs)
            and (self.showChildNodeTypes or node.GetClassName() == class_name)
        ]


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = Signal()

    def __init__(self, parent):
        super().__init__(parent)
        self._checked = set()

    def checkedNodes(self):
        return tuple(node for node in self.nodes() if node in self._checked)

    def check(self, node):
        assert node in self.nodes(), "not in the list"
        self._checked.add(node)
        self.checkedNodesChanged.emit()

    def uncheck(self, node):
        self._checked.discard(node)
        self.checkedNodesChanged.emit()


_WIDGETS = (qMRMLWidget, ctkCollapsibleButton, ctkPathLineEdit, qMRMLNodeComboBox, qMRMLCheckableNodeComboBox)
_CLASSES = {widget.__name__: widget for widget in _WIDGETS}


class UiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in _CLASSES:
            return super().createWidget(class_name, parent, name)
        widget = _CLASSES[class_name](parent)
        widget.setObjectName(name)
        return widget

    def load(self, file):
        # PySide can make neither CTK's enums nor a signal of a VTK pointer, so those two are handled here.
        tree = ElementTree.parse(file.fileName()).getroot()
        connections = tree.find("connections")
        tree.remove(connections)
        for edit in tree.iterfind(".//widget[@class='ctkPathLineEdit']"):
            edit[:] = [child for child in edit if child.get("name") not in ("filters", "sizeAdjustPolicy")]
        buffer = QtCore.QBuffer()
        buffer.setData(ElementTree.tostring(tree))
        root = super().load(buffer)
        for connection in connections:
            sender, signal, receiver, slot = (part.text.partition("(")[0] for part in connection[:4])
            assert sender == root.objectName()
            getattr(root, signal).connect(getattr(root.findChild(QtCore.QObject, receiver), slot))
        for widget in root.findChildren(QtWidgets.QWidget, options=Qt.FindChildrenRecursively):
            unknown = [
                name for name in widget.dynamicPropertyNames() if not bytes(name.data()).startswith(b"_")
            ]
            assert not unknown, f"{widget.objectName()} has no property {unknown}"
        return root
