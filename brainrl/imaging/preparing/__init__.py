"""From a study as scanned to what the networks read."""
