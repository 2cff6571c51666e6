"""Which files are which case and which sequence."""
