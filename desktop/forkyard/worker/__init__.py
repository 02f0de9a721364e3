"""The process that drives a run. Start at pipeline.py."""
