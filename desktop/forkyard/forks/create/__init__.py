"""Making a fork and setting it up. Start at creation.py."""
