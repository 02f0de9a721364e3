"""Runs for others to read: one as JSON, and all of them as a scorecard of the backends."""
