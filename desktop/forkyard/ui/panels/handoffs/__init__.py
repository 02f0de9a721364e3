"""The Handoffs dock. Start at panel.py."""
