"""Runs a per-study job on many cases. `results` needs no more than Slicer has."""
