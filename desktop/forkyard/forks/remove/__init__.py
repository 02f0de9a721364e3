"""Removing a fork with a snapshot, and restoring it. Start at removal.py."""
