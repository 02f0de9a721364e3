"""A run's pull request in the window. Start at tab.py."""
