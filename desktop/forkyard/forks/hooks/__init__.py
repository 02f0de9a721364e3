"""Runs the user's git hooks on a change and on a message. Start at `users.py`."""
