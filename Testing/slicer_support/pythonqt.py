"""PySide6 behind PythonQt's rules, so that code which would fail in Slicer fails here.

Qt properties are attributes, other members are calls, and no attribute can be added. Signals are connected
by their C++ signature, and a slot gets as many arguments as it has parameters.
"""

import enum
import inspect
import re
import sys
import types

from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

slot_errors = []
"""PythonQt prints a slot's exception and carries on. Tests must not miss one."""


class Wrapped:
    def __init__(self, native):
        object.__setattr__(self, "native", native)

    def __getattr__(self, name):
        name = "objectName" if name == "name" else name
        if self._is_property(name):
            return wrap(self.native.property(name))
        member = getattr(self.native, name)
        if isinstance(member, QtCore.SignalInstance) or not callable(member):
            raise AttributeError(f"{name} is not a property or method of {self.native!r}")
        return _wrapped_call(member)

    def __setattr__(self, name, value):
        if not self._is_property(name):
            raise AttributeError(f"{name} does not exist on {self.native!r}, and cannot be added")
        if type(value) not in (bool, int, float, str, list) or not self.native.setProperty(name, value):
            raise AttributeError(f"{name} does not accept {value!r}")

    def connect(self, signature, slot):
        meta = self.native.metaObject()
        name, parameters = re.fullmatch(r"(\w+)\((.*)\)", signature).groups()
        if meta.indexOfSignal(re.sub(r"vtk\w+\*", "PyObject", signature)) < 0:
            raise AttributeError(f"{self.native!r} has no signal {signature}")
        declared = len(parameters.split(",")) if parameters else 0
        accepted = inspect.signature(slot).parameters.values()
        count = declared if any(one.kind == one.VAR_POSITIONAL for one in accepted) else len(accepted)

        def call(first=None, second=None, third=None, fourth=None):
            try:
                slot(*(first, second, third, fourth)[: min(count, declared)])
            except Exception as error:
                slot_errors.append(error)

        signal = getattr(self.native, name)
        (signal[bool] if parameters == "bool" else signal).connect(call)

    def _is_property(self, name):
        return isinstance(self.native, QtCore.QObject) and self.native.metaObject().indexOfProperty(name) >= 0


class _WrappedClass:
    def __init__(self, native):
        self._native = native

    def __call__(self, *arguments):
        return _wrapped_call(self._native)(*arguments)

    def __getattr__(self, name):
        member = getattr(self._native, name)
        return member if isinstance(member, enum.Enum) else _wrapped_call(member)


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    is_qt = isinstance(value, QtCore.QObject | QtWidgets.QTableWidgetItem)
    return Wrapped(value) if is_qt else value


def _wrapped_call(function):
    return lambda *arguments: wrap(
        function(*(one.native if isinstance(one, Wrapped) else one for one in arguments))
    )


def install_qt(**replacements):
    """Make `import qt` work."""
    module = types.ModuleType("qt")
    for source in (QtCore, QtGui, QtWidgets, QtUiTools):
        for name in dir(source):
            if name.startswith("Q"):
                setattr(module, name, _WrappedClass(replacements.get(name) or getattr(source, name)))
    sys.modules["qt"] = module
