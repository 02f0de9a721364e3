"""The append-only table of events, its store and its migrations. Start at store.py."""
