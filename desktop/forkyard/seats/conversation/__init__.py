"""A seat's events, folded for reading. Start at entries.py."""
