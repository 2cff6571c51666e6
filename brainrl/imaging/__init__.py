"""Volumes, geometry, reading and preparation."""
