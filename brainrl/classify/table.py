"""Moved to `brainrl.tables.table`."""

from brainrl.tables.table import Table, spelling, words

__all__ = ["Table", "spelling", "words"]
