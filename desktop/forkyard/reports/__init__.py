"""Runs for others to read: the run list, a run's JSON and the scorecard. Start at inbox.py."""
