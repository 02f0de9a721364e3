"""From the user's request to a queued run. Start at request.py, then creation.py."""
