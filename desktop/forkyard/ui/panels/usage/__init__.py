"""The Usage dock. Start at panel.py."""
