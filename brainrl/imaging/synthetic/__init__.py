"""Made-up studies and lesions, and variants of real ones for training."""
