"""Runs jobs in another process. Slicer's side of it needs NumPy alone."""
