"""The repositories that the user opened, their settings and their trust. Start at opening.py."""
