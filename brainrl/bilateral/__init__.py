"""Finding, outlining and measuring the left and the right hippocampus."""
