"""What the two Slicer modules share: the workers, the settings, and the parts of their logic and panels."""
