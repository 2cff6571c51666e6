"""Dementia from the hippocampus: ROI Net, Global Net and Fusion Net."""
