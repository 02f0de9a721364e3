"""The Forks dock, and the dialogs of a fork. Start at panel.py."""
