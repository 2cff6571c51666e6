"""Outlining tumors: wavelets, first segmentations and the refinement agent."""
