"""The Terminal dock: shells, taken-over sessions and running apps. Start at panel.py."""
