"""The few kinds of change that no automatic merge may take. Start at notes.py."""
