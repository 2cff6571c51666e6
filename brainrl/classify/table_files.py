"""Moved to `brainrl.tables.files`."""

from brainrl.tables.files import read_columns, write_table

__all__ = ["read_columns", "write_table"]
