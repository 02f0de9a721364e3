"""Replaces a seat's session before its context fills. Start at exchanges.py."""
