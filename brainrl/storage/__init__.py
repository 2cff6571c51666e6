"""Output folders. One rule holds for every job: what is in the way is moved, and never lost.

Only `staging` and `locks` need more than Slicer has.
"""
