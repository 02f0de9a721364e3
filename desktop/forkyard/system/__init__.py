"""Folders, locks, processes, errors and text: what every package needs. Start at errors.py."""
