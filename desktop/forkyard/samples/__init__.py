"""Throw-away projects: the demo, and the trial of `doctor --try`. Start at demo.py."""
