"""Reads a check's log, with its terminal colours. Start at reader.py."""
