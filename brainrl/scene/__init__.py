"""Results to MRML nodes and back. Imports nothing that Slicer does not bundle, and needs no application.

Boxes and volumes go in and come out in world coordinates, whatever transforms their nodes are under.
"""
