"""From the first line to a filled window. Start at app.py."""
