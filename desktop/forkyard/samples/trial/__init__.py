"""Takes a tiny task through each backend, for `doctor --try`. Start at trying.py."""
