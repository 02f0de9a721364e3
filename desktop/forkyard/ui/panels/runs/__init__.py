"""The Runs dock. Start at panel.py."""
