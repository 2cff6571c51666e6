"""What is measured of a mask."""
