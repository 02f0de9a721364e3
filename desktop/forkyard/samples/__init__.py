"""Work on throw-away projects: the demo, and the trial of `doctor --try`."""
